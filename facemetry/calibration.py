"""A site's check of the promised false accept rate, on its own people."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv

from facemetry.errors import InvalidRequest
from facemetry.gallery import Gallery
from facemetry.matching import rank_subjects
from facemetry.results import Calibration, RateCheck

_PROMISES = (0.1, 0.01, 0.001, 0.0001)


def calibrate(
    gallery: Gallery, *, most: int = 2000, progress: Callable[[int, int], None] | None = None
) -> Calibration:
    """Search up to `most` enrolled people, each as a stranger against the rest.

    Rates are the model's own, before any earlier calibration. The new `caution` is never below 1: a few
    thousand searches can show that a promise is broken, but not that a looser one would hold.
    """
    if gallery.subjects < 2:
        raise InvalidRequest("Calibration needs at least two enrolled people.")
    people = list({subject: key for key, subject in gallery.entries()}.items())
    chosen = np.random.default_rng(0).permutation(len(people))[:most]
    earlier, gallery.caution = gallery.caution, 1.0
    lowest = []
    try:
        for done, index in enumerate(chosen, 1):
            subject, key = people[index]
            if probe := gallery.load_templates([key]).get(key):
                shortlist = gallery.shortlist(probe, without=subject)
                found = rank_subjects(probe, shortlist, gallery, gallery.subjects - 1)
                lowest.append(min((candidate.false_accept_rate for candidate in found), default=1.0))
            if progress:
                progress(done, len(chosen))
    finally:
        gallery.caution = earlier
    checks = [_check(promise, sum(rate <= promise for rate in lowest), len(lowest)) for promise in _PROMISES]
    broken = [
        check.upper_bound / check.promised
        for check in checks
        if check.matches and betaincinv(check.matches, len(lowest) - check.matches + 1, 0.1) > check.promised
    ]
    return Calibration(len(lowest), checks, max(broken, default=1.0))


def _check(promise: float, matches: int, searches: int) -> RateCheck:
    """With the Clopper-Pearson bound."""
    bound = betaincinv(matches + 1, searches - matches, 0.95) if matches < searches else 1.0
    return RateCheck(promise, matches, matches / max(searches, 1), float(bound))
