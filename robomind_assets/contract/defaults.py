"""Defaults that the command line shows, kept apart so that `--help` imports nothing heavy."""

DATABASE = "robomind"
FILE_TIMEOUT_SECONDS = 600
