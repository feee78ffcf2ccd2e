"""The source face model: ICT Face Model Light, as `scripts/convert_face_model.py` packs it."""

import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from facemetry.arrays import Floats, Ints
from facemetry.errors import InvalidRequest
from facemetry.geometry.face import LANDMARKS
from facemetry.lab.simulation.surface import vertex_normals

# Upstream orders its vertices by part: the face proper, then the rest of the skin, then the mouth and eyes.
FACE = slice(0, 6706)
SKIN = slice(0, 11248)
VERTICES = 24591


class FaceModel:
    """In mm, +x to the subject's left, +y up, +z out of the face. The nose tip is near (0, 4, 131)."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                self.mean: Floats = arrays["mean"].astype(np.float32).reshape(VERTICES, 3)
                self.triangles: Ints = arrays["triangles"].astype(np.int32)
                self.identity: Floats = arrays["identity"].astype(np.float32)  # (modes, V, 3)
                self.expression: Floats = arrays["expression"].astype(np.float32)  # (shapes, V, 3)
                self.expression_names = [str(name) for name in arrays["expression_names"]]
                self.landmarks: Ints = arrays["landmarks68"][list(LANDMARKS.values())]
                self.inner_lips: Ints = arrays["landmarks68"][[62, 66]]  # upper, lower
            if not 0 <= self.triangles.min() <= self.triangles.max() < VERTICES:
                raise ValueError("a triangle names a vertex that is not there")
        except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InvalidRequest(
                f"{path} is not a face model ({error}). Make one with scripts/convert_face_model.py."
            ) from error
        self.normals = vertex_normals(self.mean, self.triangles)
        # RMS distance of a random face from the mean, mm.
        self.spread = float(np.sqrt(np.square(self.identity[:, FACE]).sum(axis=(0, 2)).mean()))

    def near(self, centre: tuple[float, float, float], sigma: tuple[float, float, float]) -> Floats:
        """(V,) a Gaussian bump about `centre` and its mirror image."""
        folded = np.abs(self.mean[:, 0]), self.mean[:, 1], self.mean[:, 2]
        squares = sum(np.square((axis - c) / s) for axis, c, s in zip(folded, centre, sigma, strict=True))
        return np.asarray(np.exp(-0.5 * np.minimum(squares, 60)), np.float32)


@cache
def load_face_model(path: Path) -> FaceModel:
    return FaceModel(path)


def blend(weights: Floats, modes: Floats) -> Floats:
    """(V, 3) the weighted sum of (n, V, 3) modes."""
    return (weights.astype(np.float32) @ modes.reshape(len(modes), -1)).reshape(-1, 3)


def with_rms(offsets: Floats, mm: float) -> Floats:
    """(V, 3) offsets that move the face by `mm` RMS, not counting a shift of the whole."""
    centred = offsets - offsets[FACE].mean(axis=0)
    return np.asarray(centred * np.float32(mm / np.sqrt(3 * np.square(centred[FACE]).mean())))
