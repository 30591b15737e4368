"""What a person does to a warehouse between ingests. Each function is also a command."""
