"""Per-tick hash streams: reading and comparing them."""
