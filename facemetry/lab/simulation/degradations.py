"""The first paper's nine degradations of a cropped probe."""

import numpy as np
from numpy.random import Generator

from facemetry.arrays import Floats

DEGRADATIONS = (
    *(f"noise-{mm}" for mm in (0.2, 0.4, 0.8)),
    *(f"decimation-{factor}" for factor in (2, 4, 8)),
    *(f"holes-{count}" for count in (1, 2, 3)),
)
CROP_RADIUS = 100.0
HOLE_RADIUS = 10.0


def crop(points: Floats, nose_tip: Floats, radius: float = CROP_RADIUS) -> Floats:
    return points[_distances(points, nose_tip) <= radius]


def degrade(points: Floats, name: str, rng: Generator) -> Floats:
    """(N, 3) points in mm, with z along the sensor's line of sight, after one of `DEGRADATIONS`."""
    kind, level = name.split("-")
    if kind == "noise":
        noisy = points.copy()
        noisy[:, 2] += rng.normal(0, float(level), len(points))
        return noisy
    if kind == "decimation":
        return points[np.sort(rng.choice(len(points), len(points) // int(level), replace=False))]
    for _ in range(int(level)):
        points = points[_distances(points, points[rng.integers(len(points))]) > HOLE_RADIUS]
    return points


def _distances(points: Floats, centre: Floats) -> Floats:
    offsets = points - centre
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))
