"""From a language model to the GPUs that it needs."""
