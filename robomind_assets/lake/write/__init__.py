"""Changing the tables, and remembering why."""
