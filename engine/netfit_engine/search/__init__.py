"""Model selection, as pure functions from the results so far to further trials or a choice."""
