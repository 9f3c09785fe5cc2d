"""The `netfit` command."""
