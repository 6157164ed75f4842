"""Compares any two tables, text logs or call sequences, row by row."""
