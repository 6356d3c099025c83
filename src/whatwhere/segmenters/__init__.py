"""Masks from prompts, which methods and the review share. A segmenter knows no classes."""
