"""Several outcomes fitted together."""
