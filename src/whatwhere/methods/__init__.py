"""The four methods, their settings and the model file."""
