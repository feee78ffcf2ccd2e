"""Every speed and size target, side by side with Open3D in one run."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

import numpy as np

from benchmarks.people import CORES, PROBE_POINTS
from benchmarks.report import machine, print_table
from benchmarks.target_run import Run

Row = tuple[str, str, str, str]


def at_most(what: str, value: float, limit: float, form: str, detail: str = "") -> Row:
    return _row(what, form.format(value), f"at most {form.format(limit)}", value <= limit, detail)


def at_least(what: str, value: float, limit: float, form: str, detail: str = "") -> Row:
    return _row(what, form.format(value), f"at least {form.format(limit)}", value >= limit, detail)


def _row(what: str, value: str, target: str, met: bool, detail: str) -> Row:
    return what, f"{value} ({detail})" if detail else value, target, "yes" if met else "**no**"


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


def search_rows(run: Run) -> Iterator[Row]:
    small, middle, large = run.sizes
    open3d, identify = median(pair[0] for pair in run.open3d), median(small.identify)
    p95 = float(np.percentile(small.identify, 95))
    locate = median(answer["timings_ms"]["locate"] for answer in small.answers) / 1000
    times = "{:.2f} ×"
    yield at_most(f"Identify over HTTP, {small.people:,} people", identify * 1000, 250, "{:.0f} ms")
    yield at_most("The same, against Open3D's registration", identify / open3d, 1, times, "the goal is 0.5")
    yield at_most("Its 95th percentile, against its median", p95 / identify, 2, times, _ms(p95))
    yield at_most("Find, align and fit the face, against Open3D", locate / open3d, 0.25, times, _ms(locate))
    yield at_least(
        "Gallery scan: subjects a second", large.people / run.scan_seconds / 1e6, 10, "{:.0f} million"
    )
    yield at_most("The same, against reading that memory", run.scan_seconds / run.read_seconds, 2, times)
    for size, limit in ((middle, 1.2), (large, 2)):
        taken, what = median(size.identify), f"Identify with {size.people:,}, against {small.people:,}"
        yield at_most(what, taken / identify, limit, times, _ms(taken))
    for size in run.sizes:
        what, counts = f"Shortlist holds the person, of {size.people:,}", f"{size.held:,} of {run.right:,}"
        yield at_least(what, size.held / run.right, 0.999, "{:.1%}", counts)


def service_rows(run: Run) -> Iterator[Row]:
    small, middle, large = run.sizes
    for enrolled, rate in zip((0, middle.people), run.enrol_rates, strict=True):
        yield at_least(f"Enrolments a second on {CORES} cores, from {enrolled:,}", rate, 15, "{:.1f}")
    a_scan = (large.worker_mb - small.worker_mb) * 1000 / (large.people - small.people)
    yield at_most("Memory of a worker", small.worker_mb, 400 + small.people / 1000, "{:.0f} MB")
    yield at_most("Memory for each further scan", a_scan, 1, "{:.2f} KB")
    yield at_most("Stored for a scan", run.stored_bytes / 1000, 300, "{:.0f} KB")
    for size, limit in ((small, 5), (large, 30)):
        yield at_most(f"Ready, with {size.people:,}", size.ready, limit, "{:.1f} s")
    yield at_most("The first probe, against the same one later", run.first_ratio, 1.2, "{:.2f} ×")
    for name, taken in zip(("--help", "keys list"), run.commands, strict=True):
        yield at_most(f"`facemetry {name}`", taken, 0.3, "{:.2f} s")


def print_report(run: Run) -> None:
    print_table(
        ["What (simulated scans)", "Measured", "Target", "Met"], [*search_rows(run), *service_rows(run)]
    )
    registration, comparison = (median(column) for column in zip(*run.open3d, strict=True))
    small = run.sizes[0]
    stages = {
        name: [each["timings_ms"][name] for each in small.answers] for name in small.answers[0]["timings_ms"]
    }
    stages["HTTP and the queue"] = list(1000 * np.array(small.identify) - stages.pop("total"))
    matched = sum(
        each["subject_id"] == shot.person for each, shot in zip(small.answers, run.timed, strict=True)
    )
    print(
        f"Open3D took {_ms(registration)} to register a scan, and {_ms(comparison)} for one more ICP.",
        "Our stages: " + ", ".join(f"{name} {median(ms):.0f} ms" for name, ms in stages.items()) + ".",
        f"Medians of {len(run.timed)} probes of {PROBE_POINTS:,} points, of which {matched} matched.",
        f"{machine()}; model {small.answers[0]['model']}.",
        sep="\n",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--people", type=int, default=1010, help="to enrol truly; a few may be refused")
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000], help="with fillers")
    parser.add_argument("--timed", type=int, default=60, help="probes to time")
    parser.add_argument("--probes", type=int, default=1010, help="probes that test the shortlist")
    parser.add_argument("--newcomers", type=int, default=100, help="to enrol into the middle site")
    parser.add_argument("--prepare", action="store_true", help="only simulate and cache the scans")
    options = parser.parse_args()
    if options.timed >= options.people:
        sys.exit("--timed must be less than --people: the others lend their templates to fillers.")
    with ExitStack() as stack:
        run = Run(stack, options)
        if not options.prepare:
            run.enrol()
            run.grow()
            run.identify()
            run.enrol_into_grown_site()
            print_report(run)


if __name__ == "__main__":
    main()
