"""Random smooth fields, in space and in images."""

import cv2
import numpy as np
from numpy.random import Generator

from facemetry.arrays import Floats, kernel

_REACH = np.array([130.0, 200.0, 140.0])  # half the box that holds a head and its neck, mm


def space_field(points: Floats, scale: float, rng: Generator, symmetry: float = 0.0) -> Floats:
    """(N, 3) a vector field of unit variance at `points`: white noise blurred by about `scale` mm.

    `symmetry` is the share of the variance that left and right have in common.
    """
    step = 2 * scale
    half = np.ceil(_REACH / step).astype(int) + 2
    lattice = rng.standard_normal((*(2 * half + 1), 3), np.float32)
    if symmetry:
        angle = np.arcsin(symmetry) / 2
        mirrored = lattice[::-1] * np.array([-1, 1, 1], np.float32)
        lattice = float(np.cos(angle)) * lattice + float(np.sin(angle)) * mirrored
    origin = half + np.array([0, rng.uniform(-0.5, 0.5), rng.uniform(-0.5, 0.5)])
    return _spline(lattice, points * np.float32(1 / step) + origin.astype(np.float32))


@kernel
def _spline(lattice: Floats, points: Floats) -> Floats:
    """A quadratic B-spline of a (X, Y, Z, 3) lattice, scaled so that white noise keeps its variance."""
    values = np.empty_like(points)
    weights = np.empty((3, 3), np.float32)
    first = np.empty(3, np.int64)
    for n in range(len(points)):
        for axis in range(3):
            where = min(max(points[n, axis], 0.5), lattice.shape[axis] - 1.501)
            first[axis] = int(where - 0.5)
            t = where - first[axis] - 1
            weights[axis, 0] = 0.674 * (0.5 - t) ** 2
            weights[axis, 1] = 1.348 * (0.75 - t * t)
            weights[axis, 2] = 0.674 * (0.5 + t) ** 2
        x = y = z = np.float32(0)
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    weight = weights[0, i] * weights[1, j] * weights[2, k]
                    a, b, c = np.uint32(first[0] + i), np.uint32(first[1] + j), np.uint32(first[2] + k)
                    x += weight * lattice[a, b, c, 0]
                    y += weight * lattice[a, b, c, 1]
                    z += weight * lattice[a, b, c, 2]
        values[n, 0], values[n, 1], values[n, 2] = x, y, z
    return values


def image_field(shape: tuple[int, ...], sigma: float, rng: Generator, stretch: float = 1.0) -> Floats:
    """White noise blurred by `sigma` pixels (`stretch` times that down the image), with unit variance."""
    if sigma < 0.3:
        return rng.standard_normal(shape, np.float32)
    across, down = max(sigma, 1.0), max(sigma * stretch, 1.0)
    coarse = rng.standard_normal((int(shape[0] / down) + 8, int(shape[1] / across) + 8), np.float32)
    blurred = cv2.GaussianBlur(coarse, (7, 7), sigma / across, sigmaY=sigma * stretch / down)[3:-3, 3:-3]
    field = cv2.resize(blurred, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)
    gain = np.prod([np.linalg.norm(cv2.getGaussianKernel(7, min(s, 1.0))) for s in (sigma, sigma * stretch)])
    return np.asarray(field[: shape[0], : shape[1]] / np.float32(gain), np.float32)


def smoothstep(values: Floats, start: float, end: float) -> Floats:
    """0 at `start`, rising smoothly to 1 at `end`."""
    t = np.clip((values - np.float32(start)) / np.float32(end - start), 0, 1)
    return np.asarray(t * t * (3 - 2 * t))
