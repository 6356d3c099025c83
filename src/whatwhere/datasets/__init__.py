"""Folders and tables to pictures with labels and groups."""

from whatwhere.datasets.dataset import Dataset, Entry
from whatwhere.datasets.reading import list_pictures, read_dataset

__all__ = ["Dataset", "Entry", "list_pictures", "read_dataset"]
