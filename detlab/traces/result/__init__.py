"""The verdicts on a trace, and their tables, summary and export."""
