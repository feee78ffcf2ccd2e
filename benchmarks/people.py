"""Simulated people of the shifted population, saved once as PLY files outside the repository."""

import hashlib
import os
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from facemetry.lab import simulation
from facemetry.lab.parallel import run_all
from facemetry.scans import Scan, write_ply

CORES = len(os.sched_getaffinity(0))
PROBE_POINTS = 70_000
TIMED = "timed"  # a neutral laser scan of exactly PROBE_POINTS points


@dataclass(frozen=True)
class Shot:
    person: str
    path: Path


def face_model() -> Path:
    if not (folder := os.environ.get("FACEMETRY_TEST_DATA")):
        sys.exit("Set FACEMETRY_TEST_DATA to the folder that holds face-model/ict_facekit.npz.")
    return Path(folder, "face-model", "ict_facekit.npz").resolve()


def shots(people: range, *conditions: str) -> list[Shot]:
    """One scan of each person, taking the conditions in turn."""
    source = b"".join(path.read_bytes() for path in sorted(Path(simulation.__file__).parent.glob("*.py")))
    folder = Path(tempfile.gettempdir(), "facemetry-benchmarks", hashlib.sha256(source).hexdigest()[:12])
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{person}-{conditions[person % len(conditions)]}.ply" for person in people]
    simulate = partial(_simulate, simulation.Simulator(face_model(), "shifted"))
    list(run_all(simulate, [path for path in paths if not path.exists()], CORES, "Simulating"))
    return [Shot(f"person-{person}", path) for person, path in zip(people, paths, strict=True)]


def write_manifest(path: Path, listed: list[Shot]) -> Path:
    path.write_text("file,person\n" + "".join(f'"{shot.path}",{shot.person}\n' for shot in listed))
    return path


def _simulate(simulator: simulation.Simulator, path: Path) -> None:
    person, condition = path.stem.split("-", 1)
    points = simulator.scan(int(person), "neutral" if condition == TIMED else condition).points
    if condition == TIMED:
        points = _exactly(points, PROBE_POINTS)
    draft = path.with_suffix(".draft")
    draft.write_bytes(write_ply(Scan(points)))
    draft.replace(path)


def _exactly(points: np.ndarray, count: int) -> np.ndarray:
    """Thins at random, or adds jittered copies."""
    rng = np.random.default_rng(0)
    rows = np.sort(np.resize(rng.permutation(len(points)), count))
    repeated = np.diff(rows, prepend=-1) == 0
    return np.asarray(points[rows] + repeated[:, None] * rng.normal(0, 0.1, (count, 3)), points.dtype)
