"""Optima, closed loops and the speed of a plan."""
