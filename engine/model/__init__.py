"""A trained model: its weight JSON, predictions and metrics."""
