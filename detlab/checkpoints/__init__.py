"""Event logs, snapshots, golden corpora and bisection."""
