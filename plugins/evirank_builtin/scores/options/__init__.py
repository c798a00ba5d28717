"""Option schemas, and what can be refused before any data are read."""
