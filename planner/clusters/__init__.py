"""What signed-in users save: clusters and plans."""
