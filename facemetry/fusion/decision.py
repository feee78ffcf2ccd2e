"""From fused scores to the chance that a stranger's search scores as high.

The chance falls exponentially with the score, from a level that is the higher of two. One is absolute: what
strangers reached among their closest look-alikes in calibration. It alone guards small galleries, and a
person who is the only one of their kind. The other is this search's own: what the runners-up score. It rises
when a gallery is large, or its people are more alike than any that the model has met.
"""

from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Floats

RUNNERS_UP = 4
LOOK_ALIKES = 20  # how many a stranger may have in a gallery before the runners-up must show it


@dataclass(frozen=True)
class DecisionRule:
    slope: float  # the fall of the chance's natural logarithm for each point of score
    level: float  # the score at which that line says that one look-alike always matches
    margin: float  # the same, above the runners-up, for a whole search

    def false_accept_rates(self, scores: Floats, gallery_size: int) -> Floats:
        """(n,) for the fused `scores` (n,) of a search's shortlisted subjects."""
        # Past LOOK_ALIKES the absolute level still grows, slowly, lest a strange probe hide its rivals.
        rivals = min(gallery_size, LOOK_ALIKES * (gallery_size / LOOK_ALIKES) ** 0.25)
        level = np.maximum(self.level + np.log(max(rivals, 1)) / self.slope, runners_up(scores) + self.margin)
        return np.asarray(np.exp(-self.slope * np.maximum(scores - level, 0)))


def runners_up(scores: Floats) -> Floats:
    """(n,) the mean of the best scores beside each, leaving it out; -inf when there are too few."""
    if len(scores) <= RUNNERS_UP:
        return np.full(len(scores), -np.inf)
    best = np.sort(scores)[-RUNNERS_UP - 1 :]
    return np.asarray((best.sum() - np.maximum(scores, best[0])) / RUNNERS_UP)
