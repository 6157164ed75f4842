"""Live explorers for notebooks."""
