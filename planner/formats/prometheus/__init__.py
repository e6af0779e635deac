"""What to ask Prometheus, and the export that its answers are kept in."""
