"""E3: the thin-plate spline that warps the generic face onto a scan, as its signature."""

from collections.abc import Sequence

import numpy as np

from facemetry.arrays import Floats, Ints
from facemetry.experts.base import Expert, Template
from facemetry.experts.surface import smooth
from facemetry.geometry.cloud import best_rigid, moved
from facemetry.geometry.face import LANDMARKS, Face
from facemetry.geometry.generic import GenericFace
from facemetry.geometry.grid import sample_image
from facemetry.results import REGIONS

_EXTRA_POINTS = 136
_TRIM = 0.1  # the share of the distances that is ignored, half at each end
_STIFFNESS = 1500.0  # added to the spline's diagonal, so that it does not chase noise
_SMOOTHING = 2.0  # mm
_MARGIN = 6.0  # mm from the outline
_ALIKE = 0.4  # mm: the scale of Euclidean distances
_STEADINESS = np.array([0.2 if "mouth" in name or "lip" in name else 1.0 for name in LANDMARKS])


class Tps(Expert):
    """Measures: the whole face, then each of `REGIONS`."""

    name = "tps"

    def __init__(self, generic: GenericFace) -> None:
        super().__init__(generic)
        chosen = _spread_vertices(generic)
        self._controls = np.vstack([generic.landmarks, generic.vertices[chosen]]).astype(np.float64)
        nearest = np.linalg.norm(generic.landmarks[:, None] - generic.vertices, axis=2).argmin(axis=1)
        regions = generic.vertex_regions[np.append(nearest, chosen)]
        self._areas = np.vstack([np.ones(len(regions), bool), regions == np.arange(len(REGIONS))[:, None]])
        self._trimmed_mean = _trimmed_mean_weights(self._areas)
        solver = spline_solver(self._controls[:, :2], _STIFFNESS)
        # In these units every coefficient is as sensitive to noise as one point is, in mm.
        self._solver = solver / np.linalg.norm(solver, axis=1, keepdims=True)

    def template(self, face: Face) -> Template:
        generic = self.generic
        motion = best_rigid(generic.landmarks, face.neutral_landmarks, _STEADINESS)
        aligned = moved(self._controls, motion)
        # Each point stands for its neighbourhood: blur the departure from the generic face, not the face.
        depth = generic.depth + smooth(face.neutral_depth - generic.depth, _SMOOTHING)
        displacements = (_closest_points(depth, aligned) - aligned) @ motion[:3, :3]
        return {"coefficients": (self._solver @ displacements).astype(np.float32)}

    def compare(self, probe: Template, references: Sequence[Template]) -> Floats:
        own, others = probe["coefficients"], np.stack([other["coefficients"] for other in references])
        lengths = np.linalg.norm(own, axis=-1) * np.linalg.norm(others, axis=-1)
        cosine = 1 - (own * others).sum(axis=-1) / np.maximum(lengths, 1e-12)
        euclidean = np.linalg.norm(own - others, axis=-1)
        # Distances are never negative, so an area's own sort to the end.
        ordered = np.sort(np.stack([cosine.clip(0), euclidean])[:, :, None] * self._areas, axis=-1)
        cosine, euclidean = (ordered * self._trimmed_mean).sum(axis=-1)
        return np.asarray((1 - cosine / 2).clip(0) / np.sqrt(1 + euclidean / _ALIKE))


def spline_solver(controls: Floats, stiffness: float) -> Floats:
    """Equations 10 and 11: the (n, n) matrix from values at (n, 2) `controls` to warping coefficients."""
    count = len(controls)
    squared = ((controls[:, None] - controls) ** 2).sum(axis=2)
    bending = squared * np.log(np.maximum(squared, 1e-12)) + stiffness * np.eye(count)
    affine = np.column_stack([np.ones(count), controls])
    return np.linalg.inv(np.block([[bending, affine], [affine.T, np.zeros((3, 3))]]))[:count, :count]


def _closest_points(depth: Floats, points: Floats) -> Floats:
    """(n, 3) on a range image, by projecting onto its tangent planes. A point beyond its outline stays."""
    cross = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])[:, None]
    closest = points.astype(np.float64)
    for _ in range(2):
        centre, east, west, north, south = sample_image(depth, closest[:, :2] + cross)
        normals = np.column_stack([west - east, south - north, np.full(len(points), 2)])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        distances = ((np.column_stack([closest[:, :2], centre]) - points) * normals).sum(
            axis=1, keepdims=True
        )
        closest = np.where(np.isnan(distances), closest, points + distances * normals)
    return closest


def _spread_vertices(generic: GenericFace) -> Ints:
    """The vertices that join the landmarks as control points: each as far as can be from those before."""
    xy = generic.vertices[:, :2]
    around = _MARGIN * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[:, None]
    inner = np.isfinite(sample_image(generic.depth, xy + around)).all(axis=0) & (generic.normals[:, 2] > 0.5)
    room = inner * np.linalg.norm(xy[:, None] - generic.landmarks[:, :2], axis=2).min(axis=1)
    chosen = np.empty(_EXTRA_POINTS, np.intp)
    for index in range(_EXTRA_POINTS):
        chosen[index] = room.argmax()
        room = np.minimum(room, np.linalg.norm(xy - xy[chosen[index]], axis=1))
    return chosen


def _trimmed_mean_weights(areas: Floats) -> Floats:
    """(areas, points) weights for values in rising order, of which the last belong to the area."""
    sizes = areas.sum(axis=1, keepdims=True)
    from_end = np.arange(areas.shape[1])[::-1]
    cut = np.rint(sizes * _TRIM / 2)
    kept = (from_end >= cut) & (from_end < sizes - cut)
    return np.asarray(kept / np.maximum(kept.sum(axis=1, keepdims=True), 1), np.float32)
