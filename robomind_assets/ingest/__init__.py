"""From source files to changes of the tables, and checking the one against the other."""
