"""Network meta-analysis, and the checks that describe its evidence."""
