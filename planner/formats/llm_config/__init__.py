"""A model's config.json as the tensors that transformers builds from it."""
