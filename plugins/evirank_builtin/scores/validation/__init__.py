"""Each score by itself, on several measures, as TRIPOD-Cluster asks."""
