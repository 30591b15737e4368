"""Writing a version, or part of one, to a folder of its own."""
