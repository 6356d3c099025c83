"""Nonlinear kernel discriminant analysis with pairwise coupling (Roth and Tsuda, 2001)."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whatwhere.algorithms.nkda.estimator import NKDA

__all__ = ["NKDA"]


def __getattr__(name: str) -> type["NKDA"]:
    # Workers use only the discriminants, and are spared loading scikit-learn.
    if name != "NKDA":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from whatwhere.algorithms.nkda.estimator import NKDA

    return NKDA
