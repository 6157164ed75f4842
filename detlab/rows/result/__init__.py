"""The verdict on paired rows, with its tables and its summary."""
