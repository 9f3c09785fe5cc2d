"""Training speed beside other libraries. `__main__` has the command and the method."""
