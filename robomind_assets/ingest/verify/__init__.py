"""Whether a version is sound, and whether it holds everything in a source folder."""
