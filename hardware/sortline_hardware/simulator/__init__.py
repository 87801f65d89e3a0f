"""The simulated line. It holds the ground truth."""
