"""The types of network that a request can name."""
