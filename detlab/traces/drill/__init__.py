"""What the plots and the explorer ask of a trace comparison, answered as plain data."""
