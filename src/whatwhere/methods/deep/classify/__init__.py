"""The names of objects, the decision on each, and the scores of whole pictures."""
