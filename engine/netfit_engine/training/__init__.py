"""The loop that drives an optimiser through a schedule of stages."""
