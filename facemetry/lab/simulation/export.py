"""Simulated people as a folder of scans with a manifest."""

import csv
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from facemetry.errors import InvalidRequest
from facemetry.lab.dataset import MANIFEST, format_landmarks
from facemetry.lab.parallel import run_all
from facemetry.lab.simulation.simulator import Simulator
from facemetry.scans import write_ply

_COLUMNS = ("file", "person", "role", "split", "expression", "occlusion", "condition", "landmarks")


def export(simulator: Simulator, folder: Path, people: range, plan: Sequence[str], workers: int) -> int:
    """Write one scan of each person for each condition in `plan`; returns how many."""
    simulator.check(plan)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidRequest(f"{folder} is not empty. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / MANIFEST).open("w", newline="", encoding="utf-8") as file:
        manifest = csv.writer(file)
        manifest.writerow(_COLUMNS)
        for rows in run_all(partial(_write_person, simulator, folder, plan), people, workers, "Simulating"):
            manifest.writerows(rows)
            file.flush()  # an interrupted run leaves a manifest of whole people
    return len(people) * len(plan)


def _write_person(simulator: Simulator, folder: Path, plan: Sequence[str], person: int) -> list[list[str]]:
    (folder / simulator.person_id(person)).mkdir()
    rows, sittings = [], Counter[str]()
    for number, condition in enumerate(plan):
        record = simulator.scan(person, condition, sittings[condition])
        sittings[condition] += 1
        name = f"{record.person}/{number:02d}-{condition}.ply"
        (folder / name).write_bytes(write_ply(record.read()))
        role = "reference" if condition == "reference" else "probe"
        labels = [record.setup.expression, record.setup.occlusion, record.condition]
        rows.append(
            [
                name,
                record.person,
                role,
                simulator.population.split,
                *labels,
                format_landmarks(record.landmarks),
            ]
        )
    return rows
