"""The Dagster assets and the executors that run their per-file tasks."""
