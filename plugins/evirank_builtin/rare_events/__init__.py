"""Estimators for rare events, which work on the uncorrected counts."""
