"""Array aliases, the decorator that compiles inner loops, and a solver that those can call."""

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


@kernel
def solve_in_place(system: Floats) -> None:
    """Solve normal equations, the upper triangle of (n, n + 1). The last column becomes the answer."""
    count = len(system)
    for j in range(count):
        for i in range(j + 1, count):
            for k in range(i, count + 1):
                system[i, k] -= system[j, i] / system[j, j] * system[j, k]
    for j in range(count - 1, -1, -1):
        for k in range(j + 1, count):
            system[j, count] -= system[j, k] * system[k, count]
        system[j, count] /= system[j, j]
