"""Checks of how far the results depend on some studies or choices."""
