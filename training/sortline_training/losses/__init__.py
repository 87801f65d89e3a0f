"""What the labels teach, and what a teacher teaches."""
