"""One evaluation, from scans to the files in its folder."""

import json
from dataclasses import asdict

import numpy as np

from facemetry.errors import InvalidRequest
from facemetry.lab.evaluation.bench import Bench, write_arrays
from facemetry.lab.evaluation.cohorts import Cohort
from facemetry.lab.evaluation.report import render_report
from facemetry.lab.evaluation.searches import exhaustive_comparisons, served_searches
from facemetry.lab.evaluation.strangers import stranger_searches
from facemetry.lab.evaluation.summary import Summary, summarise


def evaluate(bench: Bench, cohort: Cohort) -> Summary:
    model = bench.model_with_baselines
    if known := sorted(filter(model.knows, cohort.people)):
        raise InvalidRequest(
            f"The model was trained on {len(known):,} of these people, such as {known[0]}, so it would look "
            "better than it is. Evaluate on others, or rename them if they only share an id."
        )
    if bench.folder.exists() and not bench.folder.is_dir():
        raise InvalidRequest(f"{bench.folder} is a file. Name a folder for the results.")
    bench.folder.mkdir(parents=True, exist_ok=True)
    bench.cache.parent.mkdir(mode=0o700, exist_ok=True)  # it holds biometric templates
    bench.enrol([*cohort.references, *cohort.pool, *cohort.minority_pool])
    enrolled = np.array([bench.enrolled(shot) for shot in cohort.references])
    if enrolled.sum() < 2:
        raise InvalidRequest(
            f"Only {enrolled.sum()} of {len(enrolled):,} references could be enrolled. "
            f"See why with `facemetry inspect`, on {cohort.references[int(enrolled.argmin())].name} for one."
        )

    scores = bench.folder / "scores"
    scores.mkdir(exist_ok=True)
    people = np.array([shot.person for shot in cohort.references])
    write_arrays(scores / "gallery.npz", {"person": people, "enrolled": enrolled})
    write_arrays(scores / "searches.npz", served_searches(bench, cohort))
    write_arrays(scores / "exhaustive.npz", exhaustive_comparisons(bench, cohort))
    write_arrays(scores / "strangers.npz", stranger_searches(bench, cohort))

    about = {
        "scans": cohort.title,
        "simulated": cohort.simulated,
        "model": model.id,
        **asdict(bench.protocol),
    }
    summary = {"about": about | {"conditions": cohort.conditions}} | summarise(
        scores, bench.protocol, model.regional
    )
    (bench.folder / "summary.json").write_text(json.dumps(summary, indent=1, allow_nan=False), "utf-8")
    (bench.folder / "report.html").write_text(render_report(summary), "utf-8")
    return summary
