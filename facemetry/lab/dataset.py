"""Labelled scans on disk: a folder with one subfolder a person, or a manifest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from facemetry.arrays import Floats
from facemetry.errors import InvalidRequest
from facemetry.geometry.face import LANDMARKS
from facemetry.scans import Scan, read_scan
from facemetry.tables import ListedScan, list_scans

MANIFEST = "manifest.csv"

_CHOICES = {"role": ("reference", "probe"), "split": ("train", "test")}


@dataclass(frozen=True, eq=False)
class Record:
    """One scan. A label that the manifest does not give is ""."""

    path: Path
    person: str
    role: str = ""  # "reference" or "probe"
    split: str = ""  # "train" or "test"
    expression: str = ""  # "neutral" or a name
    occlusion: str = ""  # "none" or a name
    condition: str = ""  # any name: `evaluate` reports each on its own row
    landmarks: Floats | None = None  # (15, 3) in the scan's coordinates, in the order of `LANDMARKS`
    intrinsics: Path | None = None

    def read(self) -> Scan:
        intrinsics = self.intrinsics.read_bytes() if self.intrinsics else None
        return read_scan(self.path.read_bytes(), intrinsics=intrinsics)


def load_dataset(folder_or_manifest: Path) -> list[Record]:
    return [_record(scan) for scan in list_scans(folder_or_manifest)]


def load_split(folder_or_manifest: Path, split: Literal["train", "test"]) -> list[Record]:
    """The scans that are not kept for the other split. Nobody may be in both."""
    records = load_dataset(folder_or_manifest)
    other = "test" if split == "train" else "train"
    chosen = [record for record in records if record.split != other]
    if both := {record.person for record in chosen} & {r.person for r in records if r.split == other}:
        raise InvalidRequest(
            f"{len(both):,} people, such as {min(both)}, would be both trained and tested on. "
            "Give all of a person's scans the same split."
        )
    if not chosen:
        raise InvalidRequest(
            f"Every scan in {folder_or_manifest} has the split {other}. Use other people to {split}."
        )
    return chosen


def format_landmarks(landmarks: Floats) -> str:
    return " ".join(f"{value:.2f}" for value in landmarks.ravel())


def _record(scan: ListedScan) -> Record:
    for path in filter(None, (scan.path, scan.intrinsics)):
        if not path.is_file():
            raise InvalidRequest(f"The manifest lists {path}, which is not there.")
    names = ("role", "split", "expression", "occlusion", "condition")
    labels = {name: scan.columns.get(name, "").lower() for name in names}
    for name, choices in _CHOICES.items():
        if labels[name] not in ("", *choices):
            raise InvalidRequest(
                f"{scan.path} has the {name} {labels[name]!r}. Use {' or '.join(choices)}, or leave it empty."
            )
    return Record(scan.path, scan.person, landmarks=_landmarks(scan), intrinsics=scan.intrinsics, **labels)


def _landmarks(scan: ListedScan) -> Floats | None:
    if not (text := scan.columns.get("landmarks")):
        return None
    try:
        return np.asarray_chkfinite(text.split(), float).reshape(len(LANDMARKS), 3)
    except ValueError:
        raise InvalidRequest(
            f"The landmarks of {scan.path} must be {3 * len(LANDMARKS)} numbers with decimal points and "
            f"spaces between them: x, y and z of {', '.join(LANDMARKS)}."
        ) from None
