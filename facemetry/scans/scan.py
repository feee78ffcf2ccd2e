"""What every reader returns."""

from dataclasses import dataclass

from facemetry.arrays import Floats, Ints

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}


@dataclass(frozen=True)
class Scan:
    """A surface as it was measured, in the file's own coordinates.

    points: (N, 3) float32 or float64, all finite.
    triangles: (T, 3) int32 indices into `points`, all in range, or None for a point cloud.
    scale: mm per unit, or None when it must be worked out from the face.
    from_camera: the points are in a pinhole camera's frame: x right, y down, z away from the origin.
    """

    points: Floats
    triangles: Ints | None = None
    scale: float | None = None
    from_camera: bool = False
