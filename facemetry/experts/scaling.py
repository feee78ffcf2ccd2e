"""Scores made comparable within one search."""

import numpy as np

from facemetry.arrays import Floats


def min_max(scores: Floats) -> Floats:
    """Scaled to 0..1 along the last axis; zeros where all are equal."""
    lowest = scores.min(axis=-1, keepdims=True, initial=np.inf)
    spread = scores.max(axis=-1, keepdims=True, initial=-np.inf) - lowest
    return np.asarray((scores - lowest) / np.where(spread > 0, spread, 1))
