"""What merging several depth frames gains, on simulated consumer-camera scans and on a real sweep."""

import os
from itertools import count, islice
from pathlib import Path
from statistics import median

from benchmarks.people import face_model
from benchmarks.report import print_table
from facemetry.errors import FacemetryError
from facemetry.gallery import Gallery
from facemetry.lab.simulation import Simulator
from facemetry.model import Model, load_model
from facemetry.pipeline import capture, verify, warm_up
from facemetry.scans import Scan, read_scan

PEOPLE, FRAMES = 60, 3
RATE = 1e-6


def compare(model: Model, title: str, people: list[tuple[Scan, list[Scan]]]) -> list[list[str]]:
    """Each person is a reference, and frames to verify against it: the first alone, then all together."""
    rows = []
    galleries = [Gallery(model) for _ in people]
    for gallery, (reference, _) in zip(galleries, people, strict=True):
        gallery.enrol("own", capture(reference, model))
    for used in (1, FRAMES):
        results = []
        for gallery, (_, frames) in zip(galleries, people, strict=True):
            try:
                results.append(verify(capture(frames[:used], model), gallery, "own", false_accept_rate=RATE))
            except FacemetryError:
                continue
        noise = median(result.quality.noise_mm for result in results)
        score = median(result.candidates[0].scores["fused"] for result in results)
        passed = sum(result.decision == "match" for result in results)
        refused = len(people) - len(results)
        rows.append(
            [title, str(used), f"{noise:.2f}", f"{score:.1f}", f"{passed} of {len(people)}", str(refused)]
        )
    return rows


def simulated(simulator: Simulator, person: int) -> tuple[Scan, list[Scan]]:
    """The frames come from separate sittings, so they differ more than those of one approach would."""
    records = (simulator.scan(person, "consumer", sitting) for sitting in count())
    neutral = (record.read() for record in records if record.setup.expression == "neutral")
    return simulator.scan(person, "reference").read(), list(islice(neutral, FRAMES))


def sweep(folder: Path) -> list[tuple[Scan, list[Scan]]]:
    """Runs of neighbouring frames, each against the frontal one."""
    intrinsics = (folder / "intrinsics.json").read_bytes()

    def frame(number: int) -> Scan:
        return read_scan((folder / f"frame-{number:03d}.png").read_bytes(), intrinsics=intrinsics)

    return [(frame(54), [frame(middle + step) for step in (0, -3, 3)]) for middle in (36, 45, 63, 72)]


def main() -> None:
    model, simulator = load_model(), Simulator(face_model(), "shifted")
    warm_up(model)
    rows = compare(model, "Simulated consumer camera", [simulated(simulator, p) for p in range(PEOPLE)])
    rows += compare(
        model, "Real TrueDepth sweep", sweep(Path(os.environ["FACEMETRY_TEST_DATA"], "real/truedepth"))
    )
    columns = [
        "Scans",
        "Frames",
        "Median `noise_mm`",
        "Median fused score",
        f"Verified at {RATE:f}",
        "Refused",
    ]
    print_table(columns, rows)


if __name__ == "__main__":
    main()
