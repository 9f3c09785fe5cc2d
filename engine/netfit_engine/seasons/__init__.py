"""Finds the seasons of a record: its periods in steps, and its profiles over the calendar."""
