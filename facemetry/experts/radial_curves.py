"""E1: elastic shape analysis of the curves that run outwards from the nose tip."""

from collections.abc import Sequence

import numpy as np

from facemetry.arrays import Floats, kernel
from facemetry.experts.base import Expert, Template
from facemetry.experts.surface import measure_gaps, pack_surface, register, unpack_surface
from facemetry.geometry.face import Face
from facemetry.geometry.generic import GenericFace
from facemetry.geometry.grid import sample_image

_CURVES, _SEGMENTS = 40, 24
_LONGEST, _MARGIN = 90, 6  # mm; curves stop short of the generic outline
_WHOLE = 0.6  # the share of a curve that both scans must have measured
_SUBSTEPS, _REACH = 6, 6  # a warp moves in sixths of a segment, by at most one segment
_ALIKE = 0.1  # radians: the geodesic distance that scores a half
_STRANGER, _DOUBT = 0.4, 1.0  # the mean starts from this many curves of a stranger's likeness


class RadialCurves(Expert):
    """One measure: the mean likeness of the curves that pass the quality filter."""

    name = "radial_curves"

    def __init__(self, generic: GenericFace) -> None:
        super().__init__(generic)
        angles = np.linspace(0, 2 * np.pi, _CURVES, endpoint=False)
        directions = np.stack([np.sin(angles), np.cos(angles)], axis=1)[:, None]
        on_face = np.isfinite(
            sample_image(generic.depth, directions * np.arange(_LONGEST + _MARGIN)[:, None])
        )
        lengths = np.maximum(on_face.sum(axis=1) - _MARGIN, _MARGIN)
        self._spacing = (lengths / _SEGMENTS).astype(np.float32)[:, None]
        self._rays = directions * (self._spacing * np.arange(_SEGMENTS + 1))[..., None]

    def template(self, face: Face) -> Template:
        """A reference's curves are cut now; a probe's are cut from its surface, once the pair is aligned."""
        template = pack_surface(face)
        xy = self._rays + face.neutral_landmarks[0, :2]
        flat = np.zeros((1, xy[..., 0].size, 4), np.float32)
        flat[0, :, :2], flat[0, :, 3] = xy.reshape(-1, 2), 1
        flat[0, :, 2:] = measure_gaps(flat, np.eye(4)[None], unpack_surface(template))[::2, 0].T
        return template | {"curves": flat[0]}

    def compare(self, probe: Template, references: Sequence[Template]) -> Floats:
        surface = unpack_surface(probe)
        points = np.stack([reference["curves"] for reference in references])
        motions = register(np.ascontiguousarray(points[:, ::2]), surface)
        shape = (len(references), _CURVES, _SEGMENTS + 1)
        gaps, _, measured = measure_gaps(points, motions, surface).reshape(3, *shape)
        probe_depth = points[..., 2].reshape(shape) + gaps
        reference_depth = probe_depth - gaps  # so that both lack the same points
        distances = geodesic_distances(
            square_root_velocity(self._spacing, np.diff(probe_depth)),
            square_root_velocity(self._spacing, np.diff(reference_depth)),
        )
        whole = measured.mean(axis=2) >= _WHOLE
        total = (whole / (1 + distances / _ALIKE)).sum(axis=1)
        return np.asarray((total + _STRANGER * _DOUBT) / (whole.sum(axis=1) + _DOUBT))[:, None]


def square_root_velocity(run: Floats, rise: Floats) -> Floats:
    """Equations 4 and 5: (..., 2, segments) of unit norm, for plane curves given by their (..., segments)
    steps. Steps that are NaN drop out."""
    length = np.sqrt(run * run + rise * rise)
    known = length > 0
    total = np.where(known, length, 0).sum(axis=-1, keepdims=True)
    scale = 1 / np.sqrt(length * total)
    return np.stack([np.where(known, run * scale, 0), np.where(known, rise * scale, 0)], axis=-2)


def geodesic_distances(first: Floats, second: Floats) -> Floats:
    """Equation 6: (...,) radians between square-root velocities, after the best warp of the second."""
    pair = [
        np.asarray(q.reshape(-1, *q.shape[-2:]).transpose(1, 2, 0), np.float32, "C") for q in (first, second)
    ]
    return np.asarray(np.arccos(_best_inner_products(*pair).clip(-1, 1)).reshape(first.shape[:-2]))


@kernel
def _best_inner_products(first: Floats, second: Floats) -> Floats:
    """Dynamic programming over piecewise linear warps, for (2, segments, curves); curves last, to vectorise.

    Segment i of the first curve meets the stretch of the second from i + j / _SUBSTEPS to i + 1 + k /
    _SUBSTEPS, where the shifts j and k differ by one at most. Velocities are constant on each segment, so the
    integral is exact: the stretch holds a head of the segment before, its own, and a tail of the next.
    """
    _, segments, curves = first.shape
    best = np.full((2 * _REACH + 1, curves), -1e9, np.float32)
    best[_REACH] = 0
    products = np.zeros((3, curves), np.float32)
    for i in range(segments):
        for side in range(3):
            other = min(max(i + side - 1, 0), segments - 1)
            for c in range(curves):
                products[side, c] = (
                    first[0, i, c] * second[0, other, c] + first[1, i, c] * second[1, other, c]
                )
        reached = np.full((2 * _REACH + 1, curves), -1e9, np.float32)
        for j in range(-_REACH, _REACH + 1):
            for k in range(max(j - 1, -_REACH), min(j + 1, _REACH) + 1):
                head, tail, length = max(-j, 0), max(k, 0), _SUBSTEPS + k - j
                scale = 1 / np.sqrt(length * _SUBSTEPS)
                before, after = np.float32(head * scale), np.float32(tail * scale)
                own = np.float32((length - head - tail) * scale)
                start, end = best[j + _REACH], reached[k + _REACH]
                for c in range(curves):
                    gain = before * products[0, c] + own * products[1, c] + after * products[2, c]
                    end[c] = max(end[c], start[c] + gain)
        best = reached
    return np.asarray(best[_REACH])
