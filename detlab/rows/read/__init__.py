"""From an input to lines, and from a line to its form and its named values."""
