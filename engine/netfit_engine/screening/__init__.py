"""Finds bad readings, such as spikes and frozen sensors, before a job trains."""
