"""The probabilistic fusion of Erdogmus et al., and the two sums that it is measured against.

`scores` are (..., 7) regional TPS scores; `confidence` is the probe's (7,), or one row for each pair.
"""

from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats, Ints
from facemetry.network import sigmoid


@dataclass(frozen=True)
class Regional:
    """One rising sigmoid for each region and confidence bin: both arrays are (7, bins)."""

    slopes: Floats
    midpoints: Floats

    def __call__(self, scores: Floats, confidence: Floats) -> Floats:
        """Equation 3: the sum of the regions' posteriors."""
        return np.asarray(self.posteriors(scores, confidence).sum(axis=-1))

    def posteriors(self, scores: Floats, confidence: Floats) -> Floats:
        """Equation 4: (..., 7) P(genuine | score, confidence), with equal priors."""
        regions, bins = self.slopes.shape
        chosen = np.arange(regions), confidence_bins(confidence, bins)
        return sigmoid(self.slopes[chosen] * (scores - self.midpoints[chosen]))


def confidence_bins(confidence: Floats, bins: int) -> Ints:
    """Which of `bins` equal parts of 0..1 each confidence lies in."""
    return np.clip((confidence * bins).astype(np.intp), 0, bins - 1)


def plain_sum(scores: Floats) -> Floats:
    return np.asarray(scores.sum(axis=-1))


def weighted_sum(scores: Floats, confidence: Floats) -> Floats:
    """Equation 5."""
    return np.asarray((scores * confidence).sum(axis=-1) / np.maximum(confidence.sum(axis=-1), 1e-9))
