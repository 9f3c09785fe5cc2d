"""Optimisers. Each advances an explicit state by one iteration, and knows nothing of networks."""
