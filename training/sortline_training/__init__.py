"""Makes a model from labelled pictures."""
