"""Acting on a model: its best inputs, its next moves, and its linear form."""
