"""Traces of native programs, taken with Frida."""
