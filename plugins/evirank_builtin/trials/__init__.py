"""The readers of trial data."""
