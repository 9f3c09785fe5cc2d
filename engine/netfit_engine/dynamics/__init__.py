"""How a model's members run and are differentiated, and the graphs that do so."""
