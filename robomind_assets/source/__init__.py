"""Finding, naming, validating and reading RoboMIND files."""
