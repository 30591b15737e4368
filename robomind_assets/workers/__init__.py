"""Running one task a file: the pool, and its local and Ray back ends."""
