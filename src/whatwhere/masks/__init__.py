"""From region scores to outlines."""
