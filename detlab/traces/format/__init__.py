"""Trace format 1: its schema, and the decoding of one record."""
