"""Objectives, the loop that drives the optimisers, and the recipes that make a fit accurate."""
