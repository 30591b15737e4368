"""The Paimon table group: writing, committing, publishing and reading a version."""
