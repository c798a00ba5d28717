"""Meta-regression on study covariates."""
