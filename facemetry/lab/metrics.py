"""Recognition rates, as shares from 0 to 1.

`scores` (higher is more alike) and `genuine` have one shape: (probes, candidates) for the rank measures,
any for the others. A pair that was not compared scores -inf: it is never found and never accepted.
"""

import numpy as np

from facemetry.arrays import Bools, Floats


def ranks(scores: Floats, genuine: Bools) -> Floats:
    """(probes,) the place of each probe's own person, from 1; inf if absent. Ties count against it."""
    own = np.where(genuine, scores, -np.inf).max(axis=1)
    ahead = ((scores >= own[:, None]) & ~genuine).sum(axis=1)
    return np.where(own > -np.inf, ahead + 1.0, np.inf)


def cumulative_match(scores: Floats, genuine: Bools, most: int) -> Floats:
    """(most,) the share of probes found within ranks 1 to `most`."""
    return np.asarray((ranks(scores, genuine)[:, None] <= np.arange(1, most + 1)).mean(axis=0))


def rank1_rate(scores: Floats, genuine: Bools) -> float:
    return float(cumulative_match(scores, genuine, 1)[0])


def roc(scores: Floats, genuine: Bools) -> tuple[Floats, Floats]:
    """False accept and verification rates at every distinct threshold, rising from (0, 0)."""
    thresholds = np.append(np.inf, np.unique(scores[scores > -np.inf])[::-1])

    def accepted(values: Floats) -> Floats:
        return (len(values) - np.searchsorted(np.sort(values), thresholds)) / max(len(values), 1)

    return accepted(scores[~genuine]), accepted(scores[genuine])


def verification_rate(scores: Floats, genuine: Bools, false_accept_rate: float = 0.001) -> float:
    """The share of genuine pairs accepted by the lowest threshold that keeps to `false_accept_rate`."""
    false_accepts, verified = roc(scores, genuine)
    return float(verified[false_accepts <= false_accept_rate][-1])


def equal_error_rate(scores: Floats, genuine: Bools) -> float:
    """Where false accepts and false rejects cross, interpolated between thresholds."""
    false_accepts, verified = roc(scores, genuine)
    false_rejects = 1 - verified
    return float(np.interp(0, false_accepts - false_rejects, false_rejects))
