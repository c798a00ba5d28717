"""Dose-response network meta-analysis."""
