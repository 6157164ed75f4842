"""Scans all the lines that share a form at once."""
