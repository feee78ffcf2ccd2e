"""E2: SIFT keypoints on multi-scale extended local binary patterns of the range image."""

from collections.abc import Sequence

import cv2
import numpy as np

from facemetry.arrays import Array, Floats, Ints, kernel
from facemetry.experts.base import Expert, Template
from facemetry.experts.scaling import min_max
from facemetry.experts.surface import COARSE, STEP, smooth
from facemetry.geometry.face import Face
from facemetry.geometry.generic import GenericFace

# A depth face is (radius in mm, layer). Layer 0 holds signs, and 1 to 4 the magnitude's bits, highest first.
MAGNITUDE_LAYERS = 4
ALL_DEPTH_FACES = tuple((radius, layer) for radius in range(1, 9) for layer in range(MAGNITUDE_LAYERS + 1))
SERVED_DEPTH_FACES = ((4, 0), (6, 2), (8, 0))

_NEIGHBOURS = 8
_LEVEL = 0.4  # mm for each step of magnitude
_SMOOTHING = 1.5  # mm
_KEYPOINTS = 150  # for each depth face
_NEAR = 4.0  # mm between matching keypoints
_RIVALS = 20.0  # mm within which a match must beat all others
_RATIO = 0.8


class ElbpSift(Expert):
    """Measures: the share of keypoints that match over all depth faces, then in each."""

    name = "elbp_sift"

    def __init__(
        self, generic: GenericFace, depth_faces: Sequence[tuple[int, int]] = SERVED_DEPTH_FACES
    ) -> None:
        super().__init__(generic)
        self.depth_faces = tuple(depth_faces)

    def template(self, face: Face) -> Template:
        depth = smooth(face.neutral_depth, _SMOOTHING)
        measured = face.neutral_visible[COARSE].astype(np.uint8)
        sift = cv2.SIFT.create(_KEYPOINTS, 3, 0.02, 10, 1.6, cv2.CV_8U)
        places, descriptors = [], [np.empty((0, 128), np.uint8)]
        for index, (radius, layer) in enumerate(self.depth_faces):
            image = cv2.resize(
                depth_face(depth, radius, layer), measured.shape[::-1], interpolation=cv2.INTER_AREA
            )
            keypoints, described = sift.detectAndCompute(image, measured)
            places += [(index, *keypoint.pt) for keypoint in keypoints]
            descriptors += [described] if keypoints else []
        return {
            "places": np.array(places, np.float32).reshape(-1, 3) * np.float32([1, STEP, STEP]),
            "descriptors": np.concatenate(descriptors),
        }

    def compare(self, probe: Template, references: Sequence[Template]) -> Floats:
        faces = len(self.depth_faces)
        matches = np.array(
            [
                _count_matches(
                    probe["places"], probe["descriptors"], other["places"], other["descriptors"], faces
                )
                for other in references
            ]
        )
        keypoints = np.bincount(probe["places"][:, 0].astype(np.intp), minlength=faces) + 10
        return np.column_stack([matches.sum(axis=1) / keypoints.sum(), matches / keypoints])

    def score(self, measures: Floats) -> Floats:
        """Equation 7, with weights that sum to one. A lone candidate keeps its share of matches."""
        if len(measures) < 2:
            return measures[:, 0]
        counts = min_max(measures[:, 1:].T)
        weights = dynamic_weights(counts)
        return np.asarray(weights @ counts / max(weights.sum(), 1e-9))


def dynamic_weights(counts: Floats) -> Floats:
    """Equation 8 for (depth faces, candidates) scaled counts: how far the best stands out from the second.

    Ties and clear winners put the second at or below the mean, where the equation would divide by zero or
    turn negative; so the divisor has a floor.
    """
    second, first = np.sort(counts, axis=1)[:, -2:].T - counts.mean(axis=1)
    return np.asarray(first / np.maximum(second, 0.1))


def depth_face(depth: Floats, radius: int, layer: int) -> Array:
    """One layer of the extended local binary pattern of a range image, as a uint8 picture."""
    rows, columns = depth.shape
    codes = np.zeros(depth.shape, np.uint8)
    for bit, angle in enumerate(np.linspace(0, 2 * np.pi, _NEIGHBOURS, endpoint=False)):
        centre = ((columns - 1) / 2 + radius * np.cos(angle), (rows - 1) / 2 + radius * np.sin(angle))
        difference = cv2.getRectSubPix(depth, (columns, rows), centre) - depth
        if layer == 0:
            on = difference >= 0
        else:
            magnitude = np.fmin(np.abs(difference) / _LEVEL, 2**MAGNITUDE_LAYERS - 1).astype(np.uint8)
            on = magnitude >> (MAGNITUDE_LAYERS - layer) & 1
        codes += on * np.uint8(1 << bit)
    return codes


@kernel
def _count_matches(
    places: Floats, descriptors: Array, other_places: Floats, others: Array, faces: int
) -> Ints:
    """(faces,) keypoints whose best match lies in the same place and passes Lowe's ratio test."""
    counts = np.zeros(faces, np.int64)
    for i in range(len(places)):
        best = rival = np.int32(2**30)
        for j in range(len(other_places)):
            if other_places[j, 0] != places[i, 0]:
                continue
            apart = (places[i, 1] - other_places[j, 1]) ** 2 + (places[i, 2] - other_places[j, 2]) ** 2
            if apart > _RIVALS**2:
                continue
            distance = np.int32(0)
            for k in range(128):
                difference = np.int32(descriptors[i, k]) - np.int32(others[j, k])
                distance = np.int32(distance + difference * difference)
            if apart <= _NEAR**2:
                best = min(best, distance)
            else:
                rival = min(rival, distance)
        counts[int(places[i, 0])] += best < _RATIO**2 * min(rival, 400**2)
    return counts
