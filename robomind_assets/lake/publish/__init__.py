"""From the latest snapshots to a version."""
