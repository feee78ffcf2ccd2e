"""The decorator for the readers' inner loops."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba

_P = ParamSpec("_P")
_R = TypeVar("_R")


def bare_kernel(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """A kernel that cannot allocate, and so counts no references. Counting them in the small helpers that
    a parser calls for every byte makes it six times slower. Unlike `arrays.kernel` it has no fast math,
    which would round parsed numbers wrongly."""
    options: dict[str, Any] = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
    compiled = numba.njit(cache=True, nogil=True, **options)(function)
    return cast("Callable[_P, _R]", compiled)
