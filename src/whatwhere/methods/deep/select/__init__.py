"""From candidates to objects."""
