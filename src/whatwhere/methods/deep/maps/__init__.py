"""From picture labels to class maps."""
