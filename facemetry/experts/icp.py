"""E4: how closely two faces lie together after rigid alignment."""

from collections.abc import Sequence

import numpy as np

from facemetry.arrays import Floats
from facemetry.experts.base import Expert, Template
from facemetry.experts.surface import COARSE, GRID, measure_gaps, pack_surface, register, unpack_surface
from facemetry.geometry.face import Face
from facemetry.geometry.generic import GenericFace
from facemetry.results import REGIONS

_CLOSE = 0.4  # mm: the distance that scores a half
_PARALLEL = 0.15  # mm: the change of distance from one point to the next that scores a half
_STRANGER, _DOUBT = 0.4, 30.0  # every mean starts from this many points of a stranger's likeness


class Icp(Expert):
    """Measures: closeness of the face, then of each region; parallelism of the face, then of each region."""

    name = "icp"

    def __init__(self, generic: GenericFace) -> None:
        super().__init__(generic)
        regions = generic.region_map[COARSE]
        rows, columns = np.nonzero(regions >= 0)
        self._pixels = np.flatnonzero(regions >= 0)
        self._xy = GRID[rows, columns]
        self._sparse = np.flatnonzero((rows % 2 == 0) & (columns % 2 == 0))
        inside = regions[rows, columns, None] == np.arange(len(REGIONS))
        self._areas = np.column_stack([inside.any(axis=1), inside]).astype(np.float32)
        index = np.full(regions.shape, -1)
        index[rows, columns] = np.arange(len(rows))
        # The next point across and down; at the outline, the point itself.
        padded = np.pad(index, (0, 1), constant_values=-1)
        neighbours = np.stack([padded[rows, columns + 1], padded[rows + 1, columns]])
        self._across, self._down = np.where(neighbours >= 0, neighbours, np.arange(len(rows)))

    def template(self, face: Face) -> Template:
        return pack_surface(face)

    def compare(self, probe: Template, references: Sequence[Template]) -> Floats:
        surface = unpack_surface(probe)
        points = np.empty((len(references), len(self._xy), 4), np.float32)
        points[..., :2] = self._xy
        for own, reference in zip(points, references, strict=True):
            own[:, 2:] = unpack_surface(reference).reshape(-1, 2).take(self._pixels, axis=0)
        motions = register(points.take(self._sparse, axis=1), surface)
        _, distances, weights = measure_gaps(points, motions, surface)
        across, down = (distances.take(side, axis=1) - distances for side in (self._across, self._down))
        closeness = self._likeness(distances**2 / _CLOSE**2, weights)
        parallelism = self._likeness((across**2 + down**2) / _PARALLEL**2, weights)
        return np.hstack([closeness, parallelism])

    def _likeness(self, squared_errors: Floats, weights: Floats) -> Floats:
        """(n, 8) means of a score that no outlier can dominate."""
        total = (weights / (1 + squared_errors)) @ self._areas
        return np.asarray((total + _STRANGER * _DOUBT) / (weights @ self._areas + _DOUBT))
