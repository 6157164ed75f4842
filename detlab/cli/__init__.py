"""The `detlab` command."""
