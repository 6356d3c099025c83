"""Telling an object from its background on a graph of superpixels, with no class or weights."""
