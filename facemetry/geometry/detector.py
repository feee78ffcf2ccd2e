"""Spots that look like a nose tip, a nasion or an upper lip, from any direction."""

from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats, Ints, kernel
from facemetry.geometry.cloud import cell_keys, voxel_means
from facemetry.geometry.face import LANDMARKS
from facemetry.network import Network

ANCHORS = [list(LANDMARKS).index(name) for name in ("nose_tip", "nasion", "upper_lip")]
VOXEL_MM = 5.0
_SEED_MM = 8.0
_RADIUS_MM = 32.0
_RINGS, _LEVELS, _LEVEL_MM, _LOWEST_MM = 6, 11, 4.0, -30.0
_FLAT_MM = 1.5


@dataclass(frozen=True)
class Spots:
    """Places that stand out of their surroundings."""

    places: Floats  # (n, 3) mm
    axes: Floats  # (n, 3) the normal of the plane through each one's surroundings, on its own side
    spin_images: Floats  # (n, d) the surroundings, counted by distance from that axis and height along it


@dataclass(frozen=True, eq=False)
class Detector:
    network: Network  # from a spin image to a logit for each of `ANCHORS`
    axes: Floats  # (anchors, 3) where a spot's axis points in the face frame


def find_spots(points: Floats, cloud: Floats, least: int) -> Spots:
    """Spots of `points` where a seed cube holds `least` of them; `cloud` is their `VOXEL_MM` means."""
    seeds = voxel_means(points, _SEED_MM, least)
    seed_keys, keys = cell_keys(seeds, _RADIUS_MM), cell_keys(cloud, _RADIUS_MM)
    seed_order, order = np.argsort(seed_keys), np.argsort(keys)
    places, axes, counts = _spin(seeds[seed_order], seed_keys[seed_order], cloud[order], keys[order])
    return Spots(places, axes, np.sqrt(counts))


@kernel
def _spin(seeds: Floats, seed_keys: Ints, cloud: Floats, keys: Ints) -> tuple[Floats, Floats, Floats]:
    """The fields of `Spots`. Seeds and cloud are sorted by their cells."""
    places, axes = np.empty((len(seeds), 3), np.float32), np.empty((len(seeds), 3), np.float32)
    images = np.zeros((len(seeds), _RINGS * _LEVELS), np.float32)
    around = np.empty((3, 27 * 8**3), np.float32)  # a cell is less than 8 voxels wide
    squares, inside = np.empty(around.shape[1], np.float32), np.empty(around.shape[1], np.uint32)
    size = found = 0
    for s in range(len(seeds)):
        if s == 0 or seed_keys[s] != seed_keys[s - 1]:
            size = 0
            for column in range(9):
                key = seed_keys[s] + ((column // 3 - 1) << 42) + ((column % 3 - 1) << 21)
                i = np.searchsorted(keys, key - 1)
                while i < len(keys) and keys[i] <= key + 1 and size < around.shape[1]:
                    around[0, size], around[1, size], around[2, size] = cloud[i, 0], cloud[i, 1], cloud[i, 2]
                    i, size = i + 1, size + 1
        sx, sy, sz = seeds[s, 0], seeds[s, 1], seeds[s, 2]
        height, ax, ay, az = _standing(around, size, sx, sy, sz)
        if height < _FLAT_MM:
            continue
        for i in range(size):  # apart from the counting, so that it vectorises
            x, y, z = around[0, i] - sx, around[1, i] - sy, around[2, i] - sz
            squares[i] = x * x + y * y + z * z
        near = 0
        for i in range(size):
            inside[near] = i
            near += squares[i] < _RADIUS_MM**2
        for i in inside[:near]:
            along = (around[0, i] - sx) * ax + (around[1, i] - sy) * ay + (around[2, i] - sz) * az
            ring = min(int(np.sqrt(max(squares[i] - along * along, 0)) * _RINGS / _RADIUS_MM), _RINGS - 1)
            level = min(max((along - _LOWEST_MM) / _LEVEL_MM, 0), _LEVELS - 1.001)
            images[found, ring * _LEVELS + int(level)] += 1 - (level - int(level))
            images[found, ring * _LEVELS + int(level) + 1] += level - int(level)
        places[found, 0], places[found, 1], places[found, 2] = sx, sy, sz
        axes[found, 0], axes[found, 1], axes[found, 2] = ax, ay, az
        found += 1
    return places[:found], axes[:found], images[:found]


@kernel
def _standing(
    around: Floats, size: int, sx: float, sy: float, sz: float
) -> tuple[float, float, float, float]:
    """How far a seed stands out of the plane through its neighbours (mm), and that plane's normal."""
    n = mx = my = mz = xx = xy = xz = yy = yz = zz = np.float32(0)
    for i in range(size):
        x, y, z = around[0, i] - sx, around[1, i] - sy, around[2, i] - sz
        inside = np.float32(x * x + y * y + z * z < np.float32(_RADIUS_MM**2))
        x, y, z = x * inside, y * inside, z * inside
        n, mx, my, mz = n + inside, mx + x, my + y, mz + z
        xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
    if n < 40:
        return 0.0, 0.0, 0.0, 1.0
    u, v, w = float(mx / n), float(my / n), float(mz / n)
    a, b, c = float(xx / n - u * u + 0.1), float(yy / n - v * v + 0.1), float(zz / n - w * w + 0.1)
    d, e, f = float(xy / n - u * v), float(xz / n - u * w), float(yz / n - v * w)
    ax, ay, az = -u, -v, -w
    for _ in range(4):  # inverse iteration by the adjugate; it keeps to the seed's side
        ax, ay, az = (
            (b * c - f * f) * ax + (e * f - d * c) * ay + (d * f - e * b) * az,
            (e * f - d * c) * ax + (a * c - e * e) * ay + (d * e - a * f) * az,
            (d * f - e * b) * ax + (d * e - a * f) * ay + (a * b - d * d) * az,
        )
        length = np.sqrt(ax * ax + ay * ay + az * az) + 1e-30
        ax, ay, az = ax / length, ay / length, az / length
    return -(u * ax + v * ay + w * az), ax, ay, az
