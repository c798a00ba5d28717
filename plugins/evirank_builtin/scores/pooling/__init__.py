"""From cohorts' summaries to a `Fit` and its rows."""
