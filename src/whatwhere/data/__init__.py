"""Folders and tables to pictures with labels and groups."""

from whatwhere.data.dataset import Dataset, Entry
from whatwhere.data.options import DataOptions
from whatwhere.data.reading import list_pictures, read_dataset

__all__ = ["DataOptions", "Dataset", "Entry", "list_pictures", "read_dataset"]
