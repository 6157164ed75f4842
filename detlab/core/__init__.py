"""What every comparison shares: results, summaries, errors and arrays."""
