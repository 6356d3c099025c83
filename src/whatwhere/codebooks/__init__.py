"""Bounded summaries of many descriptors."""
