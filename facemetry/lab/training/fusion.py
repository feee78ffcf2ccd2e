"""Learning the fusion from pairs, and the decision's tail from strangers' searches."""

from collections.abc import Mapping, Sequence

import numpy as np

from facemetry.arrays import Bools, Floats
from facemetry.fusion.decision import LOOK_ALIKES, DecisionRule, runners_up
from facemetry.fusion.fused import Evidence, Fusion
from facemetry.lab.training.network import backpropagate, descend, new_network
from facemetry.network import sigmoid

_HIDDEN = 10
_BATCH = 128  # genuine pairs, and as many of look-alikes
# Training sees the scores shrunk, so that pairs far from the boundary still shape the fusion.
_SOFTNESS = 3.0
_DROPOUT = 0.15
_TAIL = 0.03  # the share of searches from which the tail is extrapolated
_SAFETY = 2.0


def fit_fusion(evidence: Evidence, genuine: Bools, columns: Mapping[str, int], seed: int) -> Fusion:
    """Logistic regression of `genuine` (n,) on the votes, with both kinds of pair equally likely."""
    rng = np.random.default_rng(seed)
    own, others = np.flatnonzero(genuine), np.flatnonzero(~genuine)
    centres = [evidence.measures[rows].mean(axis=0) for rows in (own, others)]
    width = evidence.measures.shape[1]
    network = new_network(evidence.context, _HIDDEN, (2 * width + 1,), rng)
    spread = evidence.measures[others].std(axis=0) * 2 + np.float32(1e-3)
    fusion = Fusion(
        tuple(columns),
        tuple(columns.values()),
        (centres[0] + centres[1]) / 2,
        spread,
        np.zeros(width, np.float32),
        network,
    )

    def gradients() -> list[Floats]:
        rows = np.concatenate([rng.choice(own, _BATCH), rng.choice(others, _BATCH)])
        # Dropping votes at random spreads the trust: no measure may be one that the score cannot do without.
        kept = (rng.random((len(rows), width), np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        batch = Evidence(evidence.measures[rows], evidence.gates[rows] * kept, evidence.context[rows])
        scores, raw, arguments, _ = fusion.votes(batch)
        errors = ((sigmoid(scores / _SOFTNESS) - genuine[rows]) / len(rows))[:, None]
        rising = sigmoid(arguments)
        by_argument = errors * batch.gates * np.logaddexp(0, raw - 1) * 2 * rising * (1 - rising)
        by_weight = errors * batch.gates * sigmoid(raw - 1) * (2 * rising - 1)
        outputs = np.column_stack([by_weight, -by_argument * np.exp(fusion.steepness), errors])
        by_steepness = (by_argument * arguments).sum(axis=0) + 3e-4 * fusion.steepness
        layers = backpropagate(network, batch.context, outputs, decay=1e-4)
        layers[1][-1, :-1] += 3e-5 * network.second[-1, :-1]
        return [*layers, by_steepness]

    descend([network.first, network.second, fusion.steepness], gradients, steps=4000, rate=0.01)
    return fusion


def fit_decision(searches: Sequence[Floats], gallery_size: int) -> DecisionRule:
    """From the fused scores of the shortlists of strangers, each searched among `gallery_size` people."""
    best = np.array([scores.max() for scores in searches])
    margins = np.array([(scores - runners_up(scores)).max() for scores in searches])
    count = max(round(_TAIL * len(best)), 10)
    tails = [np.sort(values)[-count - 1 :] for values in (best, margins)]
    slope = 1 / max(np.mean(tail[1:] - tail[0]) for tail in tails)
    level, margin = (tail[0] + np.log(_SAFETY * count / len(best)) / slope for tail in tails)
    # However large the gallery was, its high scores are put down to a few look-alikes of each stranger.
    level -= np.log(min(gallery_size, LOOK_ALIKES)) / slope
    return DecisionRule(float(slope), float(level), float(margin))
