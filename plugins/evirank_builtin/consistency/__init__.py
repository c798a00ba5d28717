"""Checks of whether direct and indirect evidence agree."""
