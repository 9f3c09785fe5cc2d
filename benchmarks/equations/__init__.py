"""The `equations` family: its accuracy, its standard errors and its speed."""
