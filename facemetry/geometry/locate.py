"""Find the face in a scan of any unit and orientation, align it once, and fit it."""

from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats
from facemetry.errors import NoFace
from facemetry.geometry.cloud import crop, moved, rigid, thinned, triangle_samples
from facemetry.geometry.describe import describe_face
from facemetry.geometry.face import Face
from facemetry.geometry.fit import Fit, fit_face, measure, skin_weights
from facemetry.geometry.generic import GenericFace
from facemetry.geometry.mesh import vertex_normals
from facemetry.geometry.range_image import range_image
from facemetry.geometry.search import VOXEL_MM, Placement, placements
from facemetry.geometry.viewpoint import Capture, resolution, towards_sensor, view_angles
from facemetry.scans.scan import MM_PER_UNIT, Scan

# What is kept of a scan: far more than this model reads, since a later one must manage on it.
CROP_CENTRE, CROP_RADIUS_MM, MOST_POINTS = np.array([0.0, 8.0, -35.0]), 112.0, 60_000

_LEAST_SCORE = 0.16  # of a placement that is worth a fit
_OTHER_FACE_SCORE = 0.3
_LEAST_LIKENESS, _SURE_LIKENESS = 0.45, 0.7
_FITS_A_ROUND = 3
_FACES_APART_MM = 110.0
_CLEARLY_NEARER_MM = 200.0


@dataclass(frozen=True)
class _Surface:
    """A scan in mm, moved to the origin."""

    points: Floats
    scan: Scan

    def sampled(self, points: Floats, spacing: float) -> Floats:
        """`points`, which stand for the scan's own, and more of them on its larger triangles."""
        if self.scan.triangles is None:
            return points
        triangles = np.require(self.scan.triangles, np.int32, "CW")
        return np.concatenate([points, triangle_samples(points, triangles, spacing)])

    def around(self, to_face: Floats) -> Floats:
        """(N, 3) the surface near a face, in its frame."""
        if self.scan.triangles is None:
            return thinned(crop(self.points, to_face, CROP_CENTRE, CROP_RADIUS_MM), MOST_POINTS)
        placed = moved(self.points, to_face)
        placed[np.abs(placed).max(axis=1) > 1.5 * CROP_RADIUS_MM] = np.nan  # samples nothing out there
        return thinned(crop(self.sampled(placed, 1.8), np.eye(4), CROP_CENTRE, CROP_RADIUS_MM), MOST_POINTS)


@dataclass(frozen=True)
class _Found:
    to_face: Floats
    points: Floats
    fit: Fit
    likeness: float

    @property
    def nose(self) -> Floats:
        return np.asarray(np.linalg.inv(self.to_face)[:3, 3])


def locate_face(scan: Scan, generic: GenericFace) -> Face:
    """The face in `scan`; the nearest, if there are several. Raises `NoFace`."""
    if len(scan.points):
        few = scan.points[:: len(scan.points) // 1000 + 1].astype(np.float64)
        middle = np.median(few, axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            for units, scale in _scales(scan, float(np.percentile(np.abs(few - middle).max(axis=1), 90))):
                points = (scan.points - middle.astype(scan.points.dtype)).astype(np.float32, order="C")
                points *= np.float32(scale)
                surface = _Surface(points, scan)
                if found := _find(surface, generic):
                    return _nearest(found, surface, rigid(np.eye(3) / scale, middle), units, generic)
    unit = (
        f"at {scan.scale:g} mm per unit. Check the unit"
        if scan.scale
        else "in mm, cm, m or inches. If it is in no real unit, send its `scale` (mm per unit)"
    )
    raise NoFace(
        f"No face was found among the scan's {scan.describe_points()} {unit}; "
        "otherwise scan again from the front, with the nose and eyes in view."
    )


def _scales(scan: Scan, radius: float) -> list[tuple[str, float]]:
    """Units in which a scan of about this radius could hold a face, the likeliest first."""
    if scan.scale is not None:
        names = [name for name, scale in MM_PER_UNIT.items() if np.isclose(scale, scan.scale)]
        return [(names[0] if names else "custom", scan.scale)]
    possible = [(name, scale) for name, scale in MM_PER_UNIT.items() if 25 < radius * scale < 30_000]
    return sorted(possible, key=lambda unit: abs(np.log(radius * unit[1] / 130)))


def _find(surface: _Surface, generic: GenericFace) -> list[_Found]:
    """Every face in view."""
    for candidates in placements(surface.sampled(surface.points, VOXEL_MM), generic):
        tried = []
        for placement in candidates[:_FITS_A_ROUND]:
            if placement.score > _LEAST_SCORE:
                tried.append(_try(placement, surface, generic))
                if tried[-1].likeness > _SURE_LIKENESS:
                    break
        found = [best for best in sorted(tried, key=lambda t: t.likeness)[-1:] if best.likeness > _LEAST_LIKENESS]
        if not found:
            continue
        for placement in candidates:
            apart = all(np.linalg.norm(placement.nose - face.nose) > _FACES_APART_MM for face in found)
            if apart and placement.score > _OTHER_FACE_SCORE:
                other = _try(placement, surface, generic)
                found += [other] if other.likeness > _LEAST_LIKENESS else []
        return found
    return []


def _try(placement: Placement, surface: _Surface, generic: GenericFace) -> _Found:
    points = surface.around(placement.to_face)
    depth = range_image(points, generic.extended_depth).depth
    fit = fit_face(depth, generic)
    back = np.linalg.inv(fit.pose)
    return _Found(back @ placement.to_face, moved(points, back), fit, _likeness(depth, fit, generic))


def _likeness(depth: Floats, fit: Fit, generic: GenericFace) -> float:
    """0 to 1: how much of a face's relief (nose, sockets, brow, lips) the scan has, where the fit puts it.

    The size of the residual would be a poor test: a smooth surface lies close to a face almost everywhere.
    """
    normals = vertex_normals(fit.vertices, generic.triangles)
    residuals, facing = measure(depth, fit.vertices, normals, fit.pose)
    measured = np.isfinite(residuals) * facing
    weights = skin_weights(residuals, 3.0, generic) * facing
    surface = fit.vertices[:, 2] + np.nan_to_num(residuals) / np.maximum(normals[:, 2], 0.3)
    bowl = generic.smoothed(generic.heights, np.ones_like(weights), 14.0)
    seen, usual = (
        heights - bowl - generic.smoothed(heights - bowl, weights, 10.0) for heights in (surface, generic.heights)
    )
    energy = weights @ (seen**2 + usual**2) + 1e-6
    agreement = 2 * weights @ (seen * usual) / energy
    explained = weights.sum() / (measured.sum() + 1e-6)
    # A fit that needs many standard deviations of every mode has been forced onto something else.
    strain = np.sqrt(np.mean(fit.coefficients**2))
    enough = np.sqrt(weights @ usual**2 / (facing @ usual**2 + 1e-6))
    return float(agreement * min(explained / 0.6, 1) * min(enough / 0.65, 1) * min(1.6 / (strain + 1e-6), 1))


def _nearest(found: list[_Found], surface: _Surface, to_scan: Floats, units: str, generic: GenericFace) -> Face:
    frames = [to_scan @ np.linalg.inv(face.to_face) for face in found]
    from_camera = surface.scan.from_camera
    for face, frame in zip(found, frames, strict=True):
        others = [moved(other.nose, face.to_face) for other in found if other is not face]
        # Without a camera the sensor's place is a guess, so the face must lead along its own axis too.
        ways = [towards_sensor(frame, from_camera), np.array([0, 0, 1])][: 1 if from_camera else 2]
        clearly_nearest = all(other @ way < -_CLEARLY_NEARER_MM for other in others for way in ways)
        if clearly_nearest:
            break
    capture = Capture(
        *view_angles(frame, from_camera),
        units=units,
        points=len(surface.points),
        faces=len(found),
        crowded=not clearly_nearest,
        frames=1,
    )
    spacing = resolution(surface.points, surface.scan.triangles, face.to_face)
    return describe_face(face.points, face.fit, generic, frame, capture, spacing)
