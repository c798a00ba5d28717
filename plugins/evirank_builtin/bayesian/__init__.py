"""Bayesian network meta-analysis without chains."""
