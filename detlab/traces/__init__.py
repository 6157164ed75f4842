"""JSONL traces of hooked calls: reading, pairing and judging them."""
