"""Tables, the rows of them that are used, and their coding as signals."""
