"""The Dagster layer: assets, checks, resources, partitions and automation."""
