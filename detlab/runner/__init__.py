"""Runs commands that print hash streams."""
