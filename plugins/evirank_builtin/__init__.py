"""evirank's own plugins: one folder for each family of methods. See docs/architecture.md."""
