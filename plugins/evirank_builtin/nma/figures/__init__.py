"""From stored rows to pictures."""
