"""The one least squares engine, and what estimators and checks share on top of it."""
