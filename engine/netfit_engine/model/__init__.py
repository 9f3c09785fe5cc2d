"""A trained model: its predictions, derivatives and metrics."""
