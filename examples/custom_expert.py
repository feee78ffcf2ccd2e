"""An expert of your own: this one compares the profile from the forehead to the upper lip.

facemetry evaluate SCANS --exhaustive 50 --expert examples.custom_expert:Profile
"""

from collections.abc import Sequence

import numpy as np

from facemetry.arrays import Floats
from facemetry.experts.base import Expert, Template
from facemetry.geometry.face import Face
from facemetry.geometry.grid import sample_image

# (x, y) in mm from the nose tip: three lines down the middle of the face.
LINES = np.stack(np.meshgrid([-6.0, 0.0, 6.0], np.arange(-15.0, 65.0)), axis=-1).reshape(-1, 2)


class Profile(Expert):
    name = "profile"

    def template(self, face: Face) -> Template:
        # Faces arrive aligned, with holes filled and the expression taken out.
        return {"heights": np.nan_to_num(sample_image(face.neutral_depth, LINES))}

    def compare(self, probe: Template, references: Sequence[Template]) -> Floats:
        gaps = np.array([reference["heights"] for reference in references]) - probe["heights"]
        return np.asarray(1 / (1 + gaps.std(axis=1, keepdims=True)))
