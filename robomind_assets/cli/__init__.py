"""The `robomind` command."""
