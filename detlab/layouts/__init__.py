"""Struct layouts, which name bytes by field."""
