"""Component network meta-analysis."""
