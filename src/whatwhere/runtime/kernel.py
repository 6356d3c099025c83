"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def kernel(function: FunctionT) -> FunctionT:
    """Compile with numba, keeping the signature for the type checker.

    Kernels are cached on disk and release the GIL. They check neither bounds nor division by
    zero, and may reorder sums so that loops vectorise; NaN and infinity keep their meaning.
    """
    options = {"reassoc", "contract", "nsz", "arcp"}
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=options)
    return cast(FunctionT, compile_(function))
