"""Where might a face be? Rigid placements of the generic face in a scan of any orientation.

Every bump is tried as a nose tip, at every roll, by a few steps of ICP against the generic range image.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats, Ints, kernel
from facemetry.geometry.cloud import cell_keys, crop, voxel_means
from facemetry.geometry.generic import GenericFace
from facemetry.geometry.grid import HEIGHT, LEFT, TOP, WIDTH

VOXEL_MM = 5.0
_BUMP_RADIUS_MM = 28.0
_BUMP_SPACING_MM = 14.0
_FACE_RADIUS_MM = 85.0
_ROLLS = 12
_FEWEST_VOXELS = 150


@dataclass(frozen=True)
class Placement:
    to_face: Floats  # (4, 4) from the scan, in mm, to the face frame
    score: float  # near 1 when a whole face agrees with the generic one

    @property
    def nose(self) -> Floats:
        return np.asarray(-self.to_face[:3, :3].T @ self.to_face[:3, 3])


def placements(points: Floats, generic: GenericFace) -> Iterator[list[Placement]]:
    """Rounds of placements, each best first: a quick one, then a wider one for when it holds no face."""
    cloud = voxel_means(points, VOXEL_MM)
    if len(cloud) < _FEWEST_VOXELS:
        return
    keys = cell_keys(cloud, _BUMP_RADIUS_MM)
    order = np.argsort(keys, kind="stable")
    cloud = cloud[order]
    seeds = voxel_means(cloud, 1.6 * VOXEL_MM)
    heights, axes = _bumps(seeds, cell_keys(seeds, _BUMP_RADIUS_MM), cloud, keys[order])
    quick = min(14 + len(cloud) // 400, 120)
    peaks = _spread(seeds, np.argsort(-heights)[: np.count_nonzero(heights > 0)], 6 * quick)
    whole_face = generic.guide[..., 4].sum() / VOXEL_MM**2 * 1.5  # voxels that a curved surface touches
    # A hidden nose leaves no bump, so the wider round also tries each place as the middle of the brow.
    brow = np.array([0, 52, generic.depth[int(TOP) - 52, int(-LEFT)]])
    for chosen, anchors in ((peaks[:quick], [np.zeros(3)]), (peaks, [np.zeros(3), brow])):
        tries = [
            (*_best_roll(cloud, seeds[peak], axes[peak], anchor, generic.guide), seeds[peak])
            for peak in chosen
            for anchor in anchors
        ]
        found = []
        for to_face, _, _ in sorted(tries, key=lambda tried: -tried[1])[: len(tries) // 3 + 1][:24]:
            near = crop(cloud, to_face, np.array([0.0, 10.0, -20.0]), _FACE_RADIUS_MM + 5)
            step = np.eye(4)
            score = _align(near, 2, step, generic.guide, 10, 6.0)
            found.append(Placement(step @ to_face, score / whole_face))
        yield _distinct(sorted(found, key=lambda placement: -placement.score))


def _distinct(found: list[Placement]) -> list[Placement]:
    kept: list[Placement] = []
    for new in found:
        if not any(
            np.linalg.norm(new.nose - old.nose) < 8 and new.to_face[1, :3] @ old.to_face[1, :3] > 0.95
            for old in kept
        ):
            kept.append(new)
    return kept


@kernel
def _bumps(seeds: Floats, seed_keys: Ints, cloud: Floats, keys: Ints) -> tuple[Floats, Floats]:
    """How far each seed stands out of the plane through its neighbours (mm), and that plane's normal.

    `cloud` is sorted by `keys`, its cells.
    """
    heights = np.zeros(len(seeds), np.float32)
    axes = np.zeros((len(seeds), 3))
    spans = np.zeros((9, 2), np.int64)
    for s in range(len(seeds)):
        if s == 0 or seed_keys[s] != seed_keys[s - 1]:
            for column in range(9):
                key = seed_keys[s] + ((column // 3 - 1) << 42) + ((column % 3 - 1) << 21)
                spans[column, 0] = np.searchsorted(keys, key - 1)
                spans[column, 1] = np.searchsorted(keys, key + 2)
        n = mx = my = mz = xx = xy = xz = yy = yz = zz = 0.0
        for column in range(9):
            for i in range(spans[column, 0], spans[column, 1]):
                x, y, z = cloud[i, 0] - seeds[s, 0], cloud[i, 1] - seeds[s, 1], cloud[i, 2] - seeds[s, 2]
                if x * x + y * y + z * z < _BUMP_RADIUS_MM**2:
                    n, mx, my, mz = n + 1, mx + x, my + y, mz + z
                    xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
                    yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
        if n < 30:
            continue
        mx, my, mz = mx / n, my / n, mz / n
        xx, xy, xz = xx / n - mx * mx + 0.1, xy / n - mx * my, xz / n - mx * mz
        yy, yz, zz = yy / n - my * my + 0.1, yz / n - my * mz, zz / n - mz * mz + 0.1
        x, y, z = -mx, -my, -mz
        for _ in range(5):  # inverse iteration by the adjugate; it keeps the side that the seed is on
            x, y, z = (
                (yy * zz - yz * yz) * x + (xz * yz - xy * zz) * y + (xy * yz - xz * yy) * z,
                (xz * yz - xy * zz) * x + (xx * zz - xz * xz) * y + (xy * xz - xx * yz) * z,
                (xy * yz - xz * yy) * x + (xy * xz - xx * yz) * y + (xx * yy - xy * xy) * z,
            )
            length = np.sqrt(x * x + y * y + z * z) + 1e-30
            x, y, z = x / length, y / length, z / length
        axes[s, 0], axes[s, 1], axes[s, 2] = x, y, z
        heights[s] = -(mx * x + my * y + mz * z)
    return heights, axes


@kernel
def _spread(seeds: Floats, order: Ints, most: int) -> Ints:
    """The first `most` of `order` that keep their distance from those before them."""
    kept = np.empty(most, np.int64)
    count = 0
    for s in order:
        nearest = np.inf
        for other in kept[:count]:
            x, y, z = seeds[s, 0] - seeds[other, 0], seeds[s, 1] - seeds[other, 1], seeds[s, 2] - seeds[other, 2]
            nearest = min(nearest, x * x + y * y + z * z)
        if nearest > _BUMP_SPACING_MM**2:
            kept[count] = s
            count += 1
            if count == most:
                break
    return kept[:count]


@kernel
def _best_roll(cloud: Floats, seed: Floats, axis: Floats, anchor: Floats, guide: Floats) -> tuple[Floats, float]:
    """The best (4, 4) placement that puts `seed` near `anchor` and `axis` near +z, and its score."""
    shift = np.eye(4)
    for k in range(3):
        shift[k, 3] = -seed[k]
    near = crop(cloud, shift, np.zeros(3), _FACE_RADIUS_MM - 10)
    sign = 1.0 if axis[2] >= 0 else -1.0  # a basis around the axis, without a singular direction
    a = -1 / (sign + axis[2])
    across = (1 + sign * axis[0] ** 2 * a, sign * axis[0] * axis[1] * a, -sign * axis[0])
    up = (axis[0] * axis[1] * a, sign + axis[1] ** 2 * a, -axis[1])
    best, best_score = np.eye(4), -np.inf
    for roll in range(_ROLLS):
        cos, sin = np.cos(2 * np.pi * roll / _ROLLS), np.sin(2 * np.pi * roll / _ROLLS)
        pose = np.eye(4)
        for k in range(3):
            pose[0, k], pose[1, k] = cos * across[k] + sin * up[k], cos * up[k] - sin * across[k]
            pose[2, k], pose[k, 3] = axis[k], anchor[k]
        score = _align(near, len(near) // 110 + 1, pose, guide, 4, 10.0)
        if score > best_score:
            best, best_score = pose, score
    for k in range(3):
        best[k, 3] -= best[k, 0] * seed[0] + best[k, 1] * seed[1] + best[k, 2] * seed[2]
    return best, best_score


@kernel
def _align(points: Floats, stride: int, pose: Floats, guide: Floats, steps: int, reach: float) -> float:
    """Improve `pose` in place by robust point-to-plane ICP. Returns the weighted count of agreeing points."""
    system = np.empty((6, 7))
    score = 0.0
    for step in range(steps + 1):
        tolerance = reach + (3.0 - reach) * step / steps
        system[:] = 0
        score = 0.0
        for i in range(0, len(points), stride):
            px, py, pz = points[i, 0], points[i, 1], points[i, 2]
            x = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz + pose[0, 3]
            y = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz + pose[1, 3]
            z = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz + pose[2, 3]
            if not (0 <= x - LEFT < WIDTH - 1 and 0 <= TOP - y < HEIGHT - 1):
                continue
            r, c = int(TOP - y + 0.5), int(x - LEFT + 0.5)
            if guide[r, c, 4] == 0:
                continue
            nx, ny, nz = guide[r, c, 1], guide[r, c, 2], guide[r, c, 3]
            gap = (z - guide[r, c, 0]) * nz
            agreement = 1 / (1 + (gap / tolerance) ** 2)
            # Hair and hands lie in front of a face; nothing lies behind it.
            score += guide[r, c, 4] * (agreement - (0.7 if gap < 0 else 0.15) * (1 - agreement) ** 2)
            if step < steps:
                weight = guide[r, c, 4] * agreement * agreement
                row = (y * nz - z * ny, z * nx - x * nz, x * ny - y * nx, 1.0 * nx, 1.0 * ny, 1.0 * nz, -gap)
                for j in range(6):
                    for k in range(j, 7):
                        system[j, k] += weight * row[j] * row[k]
        if step < steps:
            _take_step(system, pose)
    return score * stride


@kernel
def _take_step(system: Floats, pose: Floats) -> None:
    """Solve the upper triangle of damped normal equations (6, 7), and turn and shift `pose` by the result."""
    for j in range(6):
        system[j, j] += 60.0 if j < 3 else 0.03
    for j in range(6):
        for i in range(j + 1, 6):
            for k in range(i, 7):
                system[i, k] -= system[j, i] / system[j, j] * system[j, k]
    for j in range(5, -1, -1):
        for k in range(j + 1, 6):
            system[j, 6] -= system[j, k] * system[k, 6]
        system[j, 6] /= system[j, j]
    for j in range(3):  # one exact turn about each axis keeps the matrix a rotation
        cos, sin = np.cos(system[j, 6]), np.sin(system[j, 6])
        a, b = (j + 1) % 3, (j + 2) % 3
        for k in range(4):
            pose[a, k], pose[b, k] = cos * pose[a, k] - sin * pose[b, k], sin * pose[a, k] + cos * pose[b, k]
    for j in range(3):
        pose[j, 3] += system[3 + j, 6]
