"""Summaries that travel from a site to the centre."""
