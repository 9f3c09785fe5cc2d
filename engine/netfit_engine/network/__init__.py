"""The network graph, its builders, and its forward pass and derivatives."""
