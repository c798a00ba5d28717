"""How far the evidence and a ranking can be trusted."""
