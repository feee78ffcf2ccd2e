"""A summary as tables of text, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from facemetry.lab.evaluation.intervals import Share
from facemetry.lab.evaluation.papers import ALL_THREE, MULTIMATCHER_ON_FRGC, REGIONAL_ON_FRGC, SPLITS
from facemetry.lab.evaluation.summary import Summary
from facemetry.results import REGIONS

_NONE = "–"


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(share: Share | None, digits: int = 1) -> str:
    if not share or not share["of"]:
        return _NONE
    return "{:.{d}f} ({:.{d}f}–{:.{d}f})".format(
        100 * share["value"], 100 * share["low"], 100 * share["high"], d=digits
    )


def headline(summary: Summary) -> Iterator[str]:
    about, unenrolled, wrong = summary["about"], summary["failures_to_enrol"], summary["misidentified"]
    yield f"{summary['people']:,} people of {about['scans']}; model {about['model']}."
    yield f"Failures to enrol: {unenrolled['count']:,}. Their probes, and refused probes, count as misses."
    yield f"Matched as someone else: {wrong['count']:,} of {wrong['of']:,} probes."
    if frontal := summary.get("neutral_and_expression"):
        yield f"Verification at 0.1% FAR, neutral and expressive: {percent(frontal['verification'], 2)} %."


def served(summary: Summary) -> Table:
    return Table(
        "As served",
        "Percent, with 95% intervals. Accepted is a match to the right person at a false accept rate of "
        f"{summary['about']['false_accept_rate']:g}. Verification (at 0.1% FAR) and EER use the fused score "
        "of every probe and reference; a pair that is not shortlisted is rejected.",
        ("Probes", "n", "Rank-1", "Accepted", "Verification", "EER", "Refused", "Wrong"),
        [
            (
                name,
                f"{own['accepted']['of']:,}",
                percent(own["rank1"]["fused"], 2),
                percent(own["accepted"]),
                f"{100 * own['fused']['verification']['value']:.1f}",
                f"{100 * own['fused']['eer']:.2f}",
                f"{own['failures_to_acquire']['count']:,}",
                f"{own['misidentified']['count']:,}",
            )
            for name, own in summary["served"].items()
        ],
    )


def open_set(summary: Summary) -> Table:
    return Table(
        "Strangers",
        "The bound is the one-sided 95% limit on the share of searches that match. It counts searches that "
        "end on the same stranger and candidate once (distinct pairs), and allows for a stranger's "
        "searches going together. The last two columns are the percent of enrolled people's probes that "
        "the same galleries accept.",
        ("Gallery", "Searches", "Strangers", "Pairs", "Matches", "Bound", "Neutral", "Mixed"),
        [
            (
                name,
                *(
                    f"{n:,}"
                    for n in (
                        own["fpir"]["of"],
                        own["strangers"],
                        own["distinct_pairs"],
                        own["fpir"]["count"],
                    )
                ),
                f"{own['fpir']['upper_bound']:.5f}",
                *(percent(own["accepted"].get(kind)) for kind in ("neutral", "mixed")),
            )
            for name, own in summary["open_set"].items()
        ],
    )


def acquisition(summary: Summary) -> Table:
    return Table(
        "Where probes are lost",
        "Percent. The face is found if the scan is not refused and, where the truth is known, the nose tip "
        "is within 15 mm of it.",
        ("Probes", "Failures to acquire", "Face found", "On the shortlist", "Inconclusive"),
        [
            (
                name,
                *(percent(own[key], 2) for key in ("failures_to_acquire", "face_found", "shortlisted")),
                ", ".join(f"{count:,} {reason}" for reason, count in own["reasons"].items()) or _NONE,
            )
            for name, own in summary["served"].items()
        ],
    )


def shortlist(summary: Summary) -> Table:
    rank1 = {name: own["rank1"] for name, own in summary["served"].items()}
    return Table(
        "Rank-1 of each fusion and expert on the shortlist",
        "Percent. The embedding picks the shortlist, so these are not the experts alone.",
        ("Probes", *next(iter(rank1.values()))),
        [(name, *(f"{100 * each['value']:.2f}" for each in own.values())) for name, own in rank1.items()],
    )


def experts(summary: Summary) -> Table:
    alone = {name: own["experts"] for name, own in summary["exhaustive"].items()}
    return Table(
        "Rank-1 of each expert alone",
        "Percent, with 95% intervals. Each probe is compared with every reference.",
        ("Probes", "n", *next(iter(alone.values()), ())),
        [
            (name, f"{own['icp']['rank1']['of']:,}", *(percent(each["rank1"], 0) for each in own.values()))
            for name, own in alone.items()
        ],
    )


def first_paper(summary: Summary) -> Table:
    def splits(condition: str, fusion: str) -> str:
        own = summary["exhaustive"].get(condition, {}).get("half_splits", {}).get(fusion)
        return f"{100 * own['mean']:.1f} ± {100 * own['deviation']:.1f}" if own else _NONE

    return Table(
        "The multi-matcher paper's Table 1",
        "Rank-1 in percent. Sum, max and multi-matcher fuse E1, E2 and E3 over the whole gallery: mean and "
        f"deviation of {SPLITS} random half splits. The paper's figures are on FRGC v2 and compare only "
        "with a run on it.",
        (
            "Probes",
            "Sum",
            "Max",
            "Multi-matcher",
            "Multi-matcher as served",
            "Paper: sum, max, multi-matcher",
        ),
        [
            (
                name,
                *(splits(name, fusion) for fusion in ("sum", "max", ALL_THREE)),
                percent(summary["served"][name]["rank1"]["multimatcher"], 2),
                ", ".join(f"{value:.2f}" for value in printed),
            )
            for name, printed in MULTIMATCHER_ON_FRGC.items()
            if name in summary["served"]
        ],
    )


def second_paper(summary: Summary) -> Table:
    return Table(
        "The regional fusion paper's Table 1",
        "Percent. Each half of the people is searched on its own, with densities from the other half; the "
        "row “model” is the model's own fusion against everybody. The paper's figures are on FRGC v2.",
        ("Fusion", "Rank-1", "Verification", "EER", "Paper: rank-1, verification, EER"),
        [
            (
                name,
                percent(own["rank1"]),
                percent(own["verification"]),
                f"{100 * own['eer']:.2f}",
                ", ".join(f"{value:.2f}" for value in REGIONAL_ON_FRGC.get(name, ())) or _NONE,
            )
            for name, own in summary.get("regional", {}).items()
        ],
    )


def confidence(summary: Summary) -> Table:
    return Table(
        "Regional confidence",
        "Means over frontal probes with one expression or one occluder.",
        ("Probes", *REGIONS),
        [
            (name, *(f"{own[region]:.2f}" for region in REGIONS))
            for name, own in summary["confidence"].items()
        ],
    )
