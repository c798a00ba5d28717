"""The readers that give `Cohorts`."""
