"""A sized job as something to submit: a manifest of each kind, or a script's launch line."""
