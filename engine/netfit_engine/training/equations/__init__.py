"""Fitting users' equations, and what the fit says of them."""
