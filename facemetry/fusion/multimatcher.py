"""The multi-matcher of Ben Soltana et al., and the two rules that it is measured against.

All three are relative to the candidates of one search, so they rank and never decide.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats
from facemetry.experts.scaling import min_max

DEFAULT_EXPERTS = ("radial_curves", "elbp_sift", "tps")


@dataclass(frozen=True)
class Multimatcher:
    experts: tuple[str, ...]
    weights: Floats  # (experts,) the offline weights of equation 1

    def __call__(self, scores: Mapping[str, Floats], gallery_size: int) -> Floats:
        """Equation 3. Each expert's scores are (candidates,), or (probes, candidates) for many searches."""
        stacked = np.stack([scores[name] for name in self.experts])
        return np.tensordot(self.weights, rank_weights(stacked, gallery_size) * min_max(stacked), 1)


def rank_weights(scores: Floats, gallery_size: int) -> Floats:
    """Equation 2, along the last axis. Equal scores share the better place."""
    order = np.argsort(-scores, axis=-1)
    ordered = np.take_along_axis(scores, order, axis=-1)
    first_of_tie = ordered != np.roll(ordered, 1, axis=-1)
    places = np.maximum.accumulate(first_of_tie * np.arange(scores.shape[-1]), axis=-1) + 1
    weights = np.empty(scores.shape)
    np.put_along_axis(weights, order, np.log(np.maximum(gallery_size / places, 1)), axis=-1)
    return weights


def sum_rule(scores: Mapping[str, Floats]) -> Floats:
    return np.asarray(min_max(np.stack(list(scores.values()))).sum(axis=0))


def max_rule(scores: Mapping[str, Floats]) -> Floats:
    return np.asarray(min_max(np.stack(list(scores.values()))).max(axis=0))
