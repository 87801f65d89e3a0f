"""Cameras, controllers and the simulated line. Knows nothing of models, storage or HTTP."""
