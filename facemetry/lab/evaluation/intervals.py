"""Shares with confidence intervals that allow for one person's trials going the same way."""

from typing import TypedDict

import numpy as np
from scipy.special import betaincinv

from facemetry.arrays import Array, Bools


class Share(TypedDict):
    value: float
    low: float  # with `high`, the two-sided 95% interval
    high: float
    upper_bound: float  # one-sided, 95%
    count: int
    of: int


def share(outcomes: Bools, people: Array, distinct: int | None = None) -> Share:
    """Clopper-Pearson limits on an effective number of trials.

    That number is the trials divided by the design effect of `people` (whose trial each is), and never more
    than `distinct`: trials that repeat each other add nothing.
    """
    total, count = len(outcomes), int(outcomes.sum())
    if not total:
        return Share(value=0.0, low=0.0, high=1.0, upper_bound=1.0, count=0, of=0)
    value = count / total
    residuals = np.bincount(np.unique(people, return_inverse=True)[1], outcomes - value)
    effect = max(np.square(residuals).sum() / (total * value * (1 - value)), 1) if 0 < count < total else 1
    trials = min(total / effect, distinct or total)
    hits, misses = value * trials, (1 - value) * trials
    high, upper_bound = betaincinv(hits + 1, misses, [0.975, 0.95]) if count < total else (1, 1)
    low = betaincinv(hits, misses + 1, 0.025) if count else 0
    return Share(
        value=value, low=float(low), high=float(high), upper_bound=float(upper_bound), count=count, of=total
    )
