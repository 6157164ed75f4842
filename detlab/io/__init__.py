"""Files, outputs and worker processes."""
