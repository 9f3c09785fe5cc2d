"""Users' own equations, from their text to a `Dynamics`. They are data, and never code."""
