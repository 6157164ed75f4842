"""Reads whole logs into columns, and keeps their text for opening a call later."""
