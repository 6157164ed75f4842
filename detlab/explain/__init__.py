"""From diffs to their likely causes."""
