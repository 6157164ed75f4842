"""Faults that nobody designed, for measuring findings: see `accuracy.py`."""
