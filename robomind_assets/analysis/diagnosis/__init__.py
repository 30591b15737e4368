"""Finding bad data. docs/diagnosing.md has the rules and the formulas."""
