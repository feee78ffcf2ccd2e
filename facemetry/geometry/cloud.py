"""Moving, thinning and densifying point sets. Points are (N, 3) float32 mm."""

import numpy as np

from facemetry.arrays import Floats, Ints, kernel

_REACH_MM = 1e6  # nothing this far from the middle of a scan is part of a face
_LONGEST_EDGE_MM = 25.0  # a longer edge bridges a gap; it measures nothing
_MOST_SAMPLES = 2_000_000


def rigid(rotation: Floats, translation: Floats) -> Floats:
    """The (4, 4) matrix of a (3, 3) linear map followed by a (3,) shift."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, translation
    return matrix


def moved(points: Floats, matrix: Floats) -> Floats:
    """`points` (..., 3) through a (4, 4) matrix, in their own precision."""
    return points @ matrix[:3, :3].T.astype(points.dtype) + matrix[:3, 3].astype(points.dtype)


def best_rigid(source: Floats, target: Floats, weights: Floats | None = None) -> Floats:
    """The (4, 4) motion that brings paired points closest in weighted least squares (Kabsch)."""
    weights = np.ones(len(source)) if weights is None else weights
    source_centre, target_centre = (np.average(p, axis=0, weights=weights) for p in (source, target))
    u, _, vt = np.linalg.svd(((target - target_centre).T * weights) @ (source - source_centre))
    rotation = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
    return rigid(rotation, target_centre - rotation @ source_centre)


@kernel
def crop(points: Floats, matrix: Floats, centre: Floats, radius: float) -> Floats:
    """`points` through a (4, 4) matrix, keeping those that land within `radius` of `centre`."""
    kept = np.empty((len(points), 3), np.float32)
    count = 0
    for i in range(len(points)):
        distance = 0.0
        for k in range(3):
            value = matrix[k, 0] * points[i, 0] + matrix[k, 1] * points[i, 1] + matrix[k, 2] * points[i, 2]
            kept[count, k] = value + matrix[k, 3]
            distance += (kept[count, k] - centre[k]) ** 2
        if distance < radius * radius:
            count += 1
    return kept[:count]


@kernel
def _cell_key(x: float, y: float, z: float, size: float) -> int:
    """One positive integer for a cubic cell; the neighbours along x, y, z are 2**42, 2**21 and 1 away."""
    middle = 1 << 20
    i, j, k = int(np.floor(x / size)), int(np.floor(y / size)), int(np.floor(z / size))
    return (((i + middle) & 0x1FFFFF) << 42) | (((j + middle) & 0x1FFFFF) << 21) | ((k + middle) & 0x1FFFFF)


@kernel
def cell_keys(points: Floats, size: float) -> Ints:
    """(N,) int64: the cell that holds each point."""
    keys = np.empty(len(points), np.int64)
    for i in range(len(points)):
        keys[i] = _cell_key(points[i, 0], points[i, 1], points[i, 2], size)
    return keys


@kernel
def voxel_means(points: Floats, size: float, least: int) -> Floats:
    """The mean of the points in each cube of side `size` that holds at least `least`."""
    slots = 1024
    while slots < 2 * len(points):
        slots *= 2
    table = np.zeros(slots, np.int32)  # open addressing; holds a voxel's number plus one
    keys = np.empty(len(points), np.int64)
    sums = np.empty((len(points), 4), np.float32)
    count = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if not abs(x) + abs(y) + abs(z) < _REACH_MM:
            continue
        key = _cell_key(x, y, z, size)
        slot = ((key >> 42) * 73856093 ^ ((key >> 21) & 0x1FFFFF) * 19349663 ^ key * 83492791) & (slots - 1)
        while table[slot] != 0 and keys[table[slot] - 1] != key:
            slot = (slot + 1) & (slots - 1)
        if table[slot] == 0:
            keys[count] = key
            for k in range(4):
                sums[count, k] = 0
            count += 1
            table[slot] = count
        voxel = table[slot] - 1
        sums[voxel, 3] += 1
        for k in range(3):  # a running mean keeps its precision far from the origin
            sums[voxel, k] += (points[i, k] - sums[voxel, k]) / sums[voxel, 3]
    means = np.empty((count, 3), np.float32)
    full = 0
    for voxel in range(count):
        for k in range(3):
            means[full, k] = sums[voxel, k]
        if sums[voxel, 3] >= least:
            full += 1
    return means[:full]


def thinned(points: Floats, most: int) -> Floats:
    """At most `most` points, averaged over the smallest voxels that will do."""
    size, thin = 0.6, points
    while len(thin) > most:
        thin = voxel_means(points, size, 1)
        size *= max(1.1, float(np.sqrt(len(thin) / most)))
    return thin


@kernel
def triangle_samples(points: Floats, triangles: Ints, spacing: float) -> Floats:
    """Points spread over the triangles whose edges are longer than `spacing`."""
    splits = np.zeros(len(triangles), np.int64)
    total = 0
    for t in range(len(triangles)):
        longest = 0.0
        for edge in range(3):
            a, b = triangles[t, edge], triangles[t, (edge + 1) % 3]
            squared = 0.0
            for k in range(3):
                squared += (points[a, k] - points[b, k]) ** 2
            longest = max(longest, squared)
        if spacing**2 < longest < _LONGEST_EDGE_MM**2 and total < _MOST_SAMPLES:
            splits[t] = int(np.sqrt(longest) / spacing) + 1
            total += splits[t] * (splits[t] + 1) // 2
    samples = np.empty((total, 3), np.float32)
    count = 0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for i in range(splits[t]):
            for j in range(splits[t] - i):
                u, v = (i + 1 / 3) / splits[t], (j + 1 / 3) / splits[t]
                for k in range(3):
                    samples[count, k] = (1 - u - v) * points[a, k] + u * points[b, k] + v * points[c, k]
                count += 1
    return samples
