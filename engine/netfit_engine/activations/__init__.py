"""Each activation as a formula, from which every kernel and export takes it."""
