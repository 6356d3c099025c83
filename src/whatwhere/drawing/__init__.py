"""Outlines and captions, drawn on pictures."""
