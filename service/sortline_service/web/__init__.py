"""The REST API and the operator page."""
