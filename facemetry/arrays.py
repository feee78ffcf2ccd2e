"""Array aliases, and the decorator that compiles inner loops."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_P = ParamSpec("_P")
_R = TypeVar("_R")

# Everything that lets loops vectorise, but not the flags that assume away NaN: it marks missing data.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Compile with numba, cached on disk. Indices are not checked."""
    compiled = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    return cast("Callable[_P, _R]", compiled)
