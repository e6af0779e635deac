"""What a training step holds on each GPU, and whether it fits."""
