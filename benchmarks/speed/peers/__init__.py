"""One module for each library that netfit is timed beside. None of them imports netfit."""
