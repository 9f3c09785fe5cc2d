"""What every other floor stands on: errors, limits, schemas and threads."""
