"""Sets the original's values beside ours, and lists those that are not identical."""
