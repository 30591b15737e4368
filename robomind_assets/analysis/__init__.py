"""Looking at a dataset without loading its images."""
