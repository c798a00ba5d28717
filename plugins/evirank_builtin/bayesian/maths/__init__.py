"""Array mathematics of the Bayesian model."""
