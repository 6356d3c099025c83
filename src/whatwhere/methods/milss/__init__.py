"""MILSS: multiple instance learning on stable segmentations (Galleguillos et al., ECCV 2008)."""

from whatwhere.methods.milss.pipeline import Milss
from whatwhere.methods.milss.settings import MilssSettings

__all__ = ["Milss", "MilssSettings"]
