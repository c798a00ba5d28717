"""The ranking metrics."""
