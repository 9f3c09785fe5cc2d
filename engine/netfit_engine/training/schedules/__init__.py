"""The stages that take each kind of graph from its first weights to a trained member."""
