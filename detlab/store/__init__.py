"""Exports on disk, and history across them."""
