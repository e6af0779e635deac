"""What a model server holds on each GPU, and whether it starts."""
