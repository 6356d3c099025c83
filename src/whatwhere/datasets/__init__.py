"""Folders and tables to pictures with labels and groups."""
