"""Frozen networks that turn a picture into a grid of tokens."""
