"""Which rows go together, and which of their values differ."""
