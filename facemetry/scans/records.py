"""Coordinates out of binary records."""

from collections.abc import Sequence

import numpy as np

from facemetry.arrays import Array, Floats


def gather_axes(axes: Sequence[Array]) -> Floats:
    """Three columns of any type, stride and byte order as (N, 3), in float32 if that loses nothing."""
    points = np.empty((len(axes[0]), 3), np.result_type(np.float32, *(axis.dtype for axis in axes)))
    for column, axis in enumerate(axes):
        points[:, column] = axis
    return points


def strided(data: bytes, dtype: np.dtype[np.generic], count: int, offset: int, stride: int) -> Array:
    """A view of one field of `count` records. The caller has checked that they are all there."""
    return np.ndarray((count,), dtype, data, offset if count else 0, (stride,))
