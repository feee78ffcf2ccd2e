"""From scattered points in the face frame to a clean range image."""

from dataclasses import dataclass

import cv2
import numpy as np

from facemetry.arrays import Floats, kernel
from facemetry.geometry.grid import HEIGHT, LEFT, TOP, WIDTH, blurred

_BEHIND_MM, _IN_FRONT_MM = 45.0, 70.0  # around the expected surface; the back of a closed head is further
_CELL = 2


@dataclass(frozen=True)
class RangeImage:
    """(HEIGHT, WIDTH) float32 images."""

    depth: Floats  # mm; NaN where nothing was measured
    counts: Floats  # points in each pixel
    scatter: Floats  # mm², the variance of the nearby points about their plane


def range_image(points: Floats, expected: Floats) -> RangeImage:
    """Fit a plane to the points around each pixel, on the layer nearest to the `expected` depth image."""
    moments = _moments(points, expected, _layer(points, expected))
    # The wide kernel counts only where the narrow one holds next to nothing: sparse scans leave no holes,
    # and dense ones lose no detail.
    narrow = blurred(moments, 0.8)
    half = cv2.resize(narrow, (WIDTH // 2, HEIGHT // 2), interpolation=cv2.INTER_AREA)
    depth, scatter = _planes(narrow, blurred(np.asarray(half, np.float32), 1.1))
    return RangeImage(depth, moments[..., 0], scatter)


@kernel
def _layer(points: Floats, expected: Floats) -> Floats:
    """For each 2 mm cell, how far its layer lies in front of `expected`, and a tolerance. Spikes lose."""
    rows, columns = HEIGHT // _CELL, WIDTH // _CELL
    nearest = np.empty((rows, columns), np.float32)
    nearest[:] = np.inf
    for i in range(len(points)):
        x, y = points[i, 0] - LEFT + 0.5, TOP - points[i, 1] + 0.5
        if 0 <= x < WIDTH and 0 <= y < HEIGHT:
            r, c = int(y), int(x)
            offset = points[i, 2] - expected[r, c]
            if -_BEHIND_MM < offset < _IN_FRONT_MM and abs(offset) < abs(nearest[r // _CELL, c // _CELL]):
                nearest[r // _CELL, c // _CELL] = offset
    layer = np.zeros((rows, columns, 2), np.float32)
    around = np.empty(25, np.float32)
    for r in range(rows):
        for c in range(columns):
            if nearest[r, c] == np.inf:
                continue
            count = 0
            for reach in range(1, 3):
                count = 0
                for i in range(max(r - reach, 0), min(r + reach + 1, rows)):
                    for j in range(max(c - reach, 0), min(c + reach + 1, columns)):
                        if nearest[i, j] < np.inf:
                            value = nearest[i, j]
                            for k in range(count):  # an insertion sort with no branch to mispredict
                                held = around[k]
                                around[k] = held if held < value else value
                                value = value if held < value else held
                            around[count] = value
                            count += 1
                if count >= 5:
                    break
            spread = around[(count - 1) * 3 // 4] - around[count // 4]
            layer[r, c, 0], layer[r, c, 1] = around[count // 2], min(2.5 + 2 * max(spread, 0), 8.0)
    return layer


@kernel
def _moments(points: Floats, expected: Floats, layer: Floats) -> Floats:
    """(HEIGHT, WIDTH, 10) sums of 1, x, y, z, xx, xy, yy, xz, yz, zz over the points on the layer."""
    sums = np.zeros((HEIGHT, WIDTH, 10), np.float32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2] + np.float32(30)  # small numbers keep precision
        if 0 <= x - LEFT + 0.5 < WIDTH and 0 <= TOP - y + 0.5 < HEIGHT:
            r, c = int(TOP - y + 0.5), int(x - LEFT + 0.5)
            offset = points[i, 2] - expected[r, c]
            if abs(offset - layer[r // _CELL, c // _CELL, 0]) < layer[r // _CELL, c // _CELL, 1]:
                terms = (np.float32(1), x, y, z, x * x, x * y, y * y, x * z, y * z, z * z)
                for k in range(10):
                    sums[r, c, k] += terms[k]
    return sums


@kernel
def _planes(narrow: Floats, wide: Floats) -> tuple[Floats, Floats]:
    """Depth and scatter from blurred moments; `wide` has half the rows and columns."""
    depth = np.empty((HEIGHT, WIDTH), np.float32)
    scatter = np.zeros((HEIGHT, WIDTH), np.float32)
    depth[:] = np.nan
    m = np.empty(10)
    for r in range(HEIGHT):
        for c in range(WIDTH):
            if wide[r // 2, c // 2, 0] < 0.025:
                continue
            share = 0.15 / (1 + (narrow[r, c, 0] / 0.25) ** 2)
            for k in range(10):
                m[k] = narrow[r, c, k] + share * wide[r // 2, c // 2, k]
            x, y, z = m[1] / m[0], m[2] / m[0], m[3] / m[0]
            dx, dy = LEFT + c - x, TOP - r - y
            xx, xy, yy = m[4] / m[0] - x * x + 0.01, m[5] / m[0] - x * y, m[6] / m[0] - y * y + 0.01
            xz, yz, zz = m[7] / m[0] - x * z, m[8] / m[0] - y * z, m[9] / m[0] - z * z
            determinant = xx * yy - xy * xy
            # Beyond the edge of the points a plane is a guess, not a measurement.
            outside = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
            if determinant > 1e-5 and outside < 3.0 and dx * dx + dy * dy < 6.0:
                across, up = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
                depth[r, c] = z + across * dx + up * dy - 30
                scatter[r, c] = max(zz - across * xz - up * yz, 0) / (1 + across * across + up * up)
    return depth, scatter
