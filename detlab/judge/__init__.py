"""What agrees and what does not: value types, paths, pairs, tolerance and alignment."""
