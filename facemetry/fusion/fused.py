"""Our fusion: every measure of every expert casts a bounded vote, weighed by the quality of both scans.

The score can only rise with a measure, and no one measure can carry it. Both hold for any input, so it
degrades gently on faces and scanners unlike those of training.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats
from facemetry.errors import InvalidRequest
from facemetry.experts.base import Template
from facemetry.experts.embedding import PATCHES, VIEWS, Embedding
from facemetry.geometry.face import Face
from facemetry.network import Network, sigmoid
from facemetry.results import REGIONS

QUALITY = "quality"


@dataclass(frozen=True)
class Evidence:
    """Of n pairs."""

    measures: Floats  # (n, M)
    gates: Floats  # (n, M) 0 to 1: how much of what each measure looks at both scans show
    context: Floats  # (n, Q) the quality of the better and of the worse scan


@dataclass(frozen=True, eq=False)
class Fusion:
    experts: tuple[str, ...]  # beside the embedding
    widths: tuple[int, ...]  # how many measures of each
    mean: Floats  # (M,) and `spread` standardise the measures
    spread: Floats
    steepness: Floats  # (M,) logarithms
    network: Network  # from the context to each measure's weight and midpoint, and a bias

    def __call__(
        self,
        measures: Mapping[str, Floats],
        probe: Mapping[str, Template],
        references: Sequence[Mapping[str, Template]],
    ) -> Floats:
        """(n,) log odds, on the scale of training, that each pair is one person rather than look-alikes."""
        if missing := [name for name in self.experts if name not in measures]:
            raise InvalidRequest(f"This model was trained with the expert {missing[0]!r}. Add it to use it.")
        columns = dict(zip(self.experts, self.widths, strict=True))
        return self.votes(gather_evidence(measures, columns, probe, references))[0]

    def votes(self, evidence: Evidence) -> tuple[Floats, Floats, Floats, Floats]:
        """Scores (n,); and, for training, each (n, M): raw weights, sigmoids' arguments, and votes."""
        outputs = self.network(evidence.context)
        raw, midpoints = np.split(outputs[:, :-1], 2, axis=1)
        arguments = ((evidence.measures - self.mean) / self.spread - midpoints) * np.exp(self.steepness)
        votes = evidence.gates * np.logaddexp(0, raw - 1) * (2 * sigmoid(arguments) - 1)
        return votes.sum(axis=1) + outputs[:, -1], raw, arguments, votes


def quality_template(face: Face, confidence: Floats) -> Template:
    """What the fusion knows of one scan. Sensor figures are clipped to the range that training covers."""
    quality = face.quality
    expression = np.sqrt(np.mean((face.vertices - face.neutral_vertices) ** 2))
    sensor = np.log([np.clip(quality.noise_mm, 0.15, 1), np.clip(quality.resolution_mm, 0.8, 2.5)])
    state = [quality.coverage, np.sqrt(quality.occlusion), np.log(expression + 0.5)]
    return {"values": np.concatenate([sensor, state, confidence]).astype(np.float32)}


def confidence_of(templates: Mapping[str, Template]) -> Floats:
    """(7,) a scan's regional confidence."""
    return templates[QUALITY]["values"][-len(REGIONS) :]


def gather_evidence(
    measures: Mapping[str, Floats],
    columns: Mapping[str, int],
    probe: Mapping[str, Template],
    references: Sequence[Mapping[str, Template]],
) -> Evidence:
    """`columns` says how many measures to take from each expert beside the embedding."""
    likeness, overlap = np.split(measures[Embedding.name][:, 1:], [-len(PATCHES)], axis=1)
    others = np.column_stack([measures[name][:, :width] for name, width in columns.items()])
    gates = np.column_stack([np.tile(overlap**2, len(VIEWS)), np.broadcast_to(overlap[:, :1], others.shape)])
    own, theirs = probe[QUALITY]["values"], np.stack([other[QUALITY]["values"] for other in references])
    context = np.column_stack([np.minimum(own, theirs), np.maximum(own, theirs), overlap[:, 0]])
    return Evidence(
        *(part.astype(np.float32) for part in (np.column_stack([likeness, others]), gates, context))
    )
