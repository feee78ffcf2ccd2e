import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_curve, top_k_accuracy_score

from facemetry.fusion.multimatcher import DEFAULT_EXPERTS
from facemetry.lab.evaluation.intervals import share
from facemetry.lab.evaluation.papers import half_splits
from facemetry.lab.evaluation.rates import genuine_pairs, rates


@pytest.mark.parametrize("count", [0, 3, 97, 100])
def test_independent_trials_get_the_exact_binomial_interval(count):
    ours = share(np.arange(100) < count, np.arange(100))
    assert (ours["low"], ours["high"]) == pytest.approx(binomtest(count, 100).proportion_ci())
    assert ours["upper_bound"] == pytest.approx(
        binomtest(count, 100, alternative="less").proportion_ci().high
    )


def test_repeating_trials_does_not_narrow_an_interval():
    outcomes, people = np.arange(100) < 10, np.arange(100)
    assert share(outcomes.repeat(10), people.repeat(10))["high"] == pytest.approx(
        share(outcomes, people)["high"]
    )
    never = np.zeros(1000, bool)
    assert share(never, people.repeat(10), distinct=100)["high"] == share(never[:100], people)["high"]


def test_rates_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    person = np.arange(400) % 80
    genuine = genuine_pairs(person, 80)
    scores = rng.normal(size=genuine.shape) + 3 * genuine
    ours = rates(scores, genuine, person)

    false_accepts, verified, _ = roc_curve(genuine.ravel(), scores.ravel(), drop_intermediate=False)
    assert ours["rank1"]["value"] == top_k_accuracy_score(person, scores, k=1)
    assert ours["cmc"][4] == top_k_accuracy_score(person, scores, k=5)
    assert ours["verification"]["value"] == verified[false_accepts <= 0.001].max()
    assert ours["eer"] == pytest.approx(
        false_accepts[np.abs(false_accepts + verified - 1).argmin()], abs=0.002
    )
    assert ours["roc"][1] == [verified[false_accepts <= rate].max() for rate in ours["roc"][0]]


def test_half_splits_count_refused_probes_and_unenrolled_people_as_misses():
    person = np.arange(40)
    scores = genuine_pairs(person, 40).astype(float)
    scores[:5] = scores[:, 35:] = -np.inf
    splits = half_splits(dict.fromkeys(DEFAULT_EXPERTS, scores), person, seed=0)
    assert list(splits) == ["sum", "max", "E1+E2", "E1+E3", "E2+E3", "E1+E2+E3"]
    assert all(own["mean"] == pytest.approx(0.75, abs=0.03) for own in splits.values())
