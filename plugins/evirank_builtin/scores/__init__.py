"""Comparing prognostic scores across cohorts."""
