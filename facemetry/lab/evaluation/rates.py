"""The figures of one matcher on one set of probes. `scores` are (probes, people); -inf is not compared."""

from typing import Any

import numpy as np

from facemetry.arrays import Bools, Floats, Ints
from facemetry.lab import metrics
from facemetry.lab.evaluation.intervals import share

FALSE_ACCEPT_RATES = np.geomspace(1e-5, 1, 41)  # where curves are sampled
RANKS = 10


def genuine_pairs(person: Ints, people: int) -> Bools:
    return np.asarray(person[:, None] == np.arange(people))


def rates(scores: Floats, genuine: Bools, person: Ints) -> dict[str, Any]:
    """The verification interval takes its threshold as given: so many impostors pin that down."""
    accepted = round(metrics.verification_rate(scores, genuine) * len(person))
    false_accepts, verified = metrics.roc(scores, genuine)
    shown = FALSE_ACCEPT_RATES[np.searchsorted(FALSE_ACCEPT_RATES, 1 / max((~genuine).sum(), 1)) :]
    return {
        "rank1": share(metrics.ranks(scores, genuine) == 1, person),
        "verification": share(np.argsort(np.argsort(-scores[genuine])) < accepted, person),
        "eer": metrics.equal_error_rate(scores, genuine),
        "cmc": metrics.cumulative_match(scores, genuine, RANKS).tolist(),
        "roc": [shown.tolist(), verified[np.searchsorted(false_accepts, shown, "right") - 1].tolist()],
    }
