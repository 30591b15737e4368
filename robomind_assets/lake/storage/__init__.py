"""Bytes: the store, the files of a Paimon table, and pypaimon itself."""
