"""Training scans' landmarks: their unit, and the frame that their mean defines."""

from collections.abc import Sequence

import numpy as np

from facemetry.arrays import Floats
from facemetry.geometry.cloud import best_rigid, moved, triangle_samples
from facemetry.geometry.face import LANDMARKS
from facemetry.lab.dataset import Record
from facemetry.scans.scan import MM_PER_UNIT

AT = {name: index for index, name in enumerate(LANDMARKS)}
STEADY = np.array([0.05 if "lip" in name or "mouth" in name or "brow" in name else 1 for name in LANDMARKS])
_MIRRORED = [AT[n.replace("left", "right") if "left" in n else n.replace("right", "left")] for n in LANDMARKS]


def _mm_per_unit(marks: Floats) -> float:
    """The eyes' outer corners are about 90 mm apart."""
    span = np.linalg.norm(marks[AT["left_eye_outer"]] - marks[AT["right_eye_outer"]])
    return min(MM_PER_UNIT.values(), key=lambda unit: abs(np.log(unit * span / 90)))


def read_in_mm(record: Record) -> tuple[Floats, Floats]:
    """A scan's surface (N, 3) and landmarks (15, 3), in mm from its nose tip."""
    scan, marks = record.read(), np.asarray(record.landmarks)
    scale, tip = _mm_per_unit(marks), marks[AT["nose_tip"]]
    points = ((scan.points - tip) * scale).astype(np.float32)
    if scan.triangles is not None:
        points = np.concatenate([points, triangle_samples(points, scan.triangles, 1.8)])
    return points, (marks - tip) * scale


def mean_landmarks(records: Sequence[Record]) -> Floats:
    """(15, 3) symmetric mean landmarks, in the face frame."""
    sets = [marks * _mm_per_unit(marks) for record in records if (marks := record.landmarks) is not None]
    mean = np.mean([moved(marks, best_rigid(marks, sets[0])) for marks in sets], axis=0)
    left = mean[AT["left_eye_outer"]] - mean[AT["right_eye_outer"]]
    out = np.cross(left, mean[AT["nasion"]] - mean[AT["lower_lip"]])
    axes = np.stack([left, np.cross(out, left), out])
    mean = (mean - mean[AT["nose_tip"]]) @ (axes / np.linalg.norm(axes, axis=1, keepdims=True)).T
    return np.asarray((mean + mean[_MIRRORED] * [-1, 1, 1]) / 2, np.float32)
