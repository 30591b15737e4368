"""Training from a published version."""
