"""CSV as spreadsheets save it, and the lists of scans that folders and manifests make."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from facemetry.errors import InvalidRequest

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 30
_PICTURE_SUFFIXES = {".png", ".pgm", ".tif", ".tiff", ".npy"}
# What scanners and data sets put beside a scan: textures, materials, landmarks, notes.
_COMPANION_SUFFIXES = {
    *(".jpg", ".jpeg", ".bmp", ".ppm", ".heic", ".mtl", ".bin", ".lm2", ".lm3"),
    *(".json", ".xml", ".yaml", ".yml", ".md", ".pdf", ".log", ".db", ".ini"),
}
_MANIFEST_ALIASES = {
    **dict.fromkeys(("path", "scan", "filename", "file_name"), "file"),
    **dict.fromkeys(("subject", "subject_id", "person_id"), "person"),
}


class Row(dict[str, str]):
    """Cells by column name. `line` is where the row starts in the file, for messages."""

    line: int = 0


def read_table(data: bytes, required: Sequence[str], aliases: Mapping[str, str] | None = None) -> list[Row]:
    """The rows under the first line that names every `required` column.

    Column names are lower-cased, with underscores for spaces and hyphens, then looked up in `aliases`.
    Cells are stripped, empty rows are left out, and every row has every column.
    """
    from charset_normalizer import from_bytes  # 30 ms that most commands do not need

    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None or data.startswith(b"PK\x03\x04"):
        raise InvalidRequest("The table is not text. Save it as CSV (UTF-8).")
    text = str(decoded).replace("\N{NO-BREAK SPACE}", " ").replace("\0", "")
    for separator in _SEPARATORS:
        records = _records(text, separator)
        try:
            header = next(
                names
                for _, cells in islice(records, _MAX_TITLE_ROWS)
                if set(required) <= set(names := _column_names(cells, aliases or {}))
            )
        except (StopIteration, InvalidRequest):
            continue
        return _rows(header, records)
    raise InvalidRequest(f"The table needs a header row with the columns: {', '.join(required)}.")


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidRequest(
            f"Line {line} of the table cannot be read ({error}). Check its quotes."
        ) from None


def _column_names(cells: list[str], aliases: Mapping[str, str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
    return [name if aliases.get(name) in names else aliases.get(name, name) for name in names]


def _rows(header: list[str], records: Iterator[tuple[int, list[str]]]) -> list[Row]:
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise InvalidRequest(f"The table has more than one column named {repeated[0]!r}. Keep one.")
    rows = []
    for line, cells in records:
        if any(cells[len(header) :]):
            raise InvalidRequest(
                f"Line {line} has more cells than the header. Quote cells that hold a separator."
            )
        cells += [""] * (len(header) - len(cells))
        row = Row((name, cell) for name, cell in zip(header, cells, strict=False) if name)
        row.line = line
        rows.append(row)
    return rows


@dataclass(frozen=True)
class ListedScan:
    """columns: the manifest's other cells; empty for a folder."""

    path: Path
    person: str
    intrinsics: Path | None = None
    columns: dict[str, str] = field(default_factory=dict)


def list_scans(source: Path) -> list[ListedScan]:
    """The scans of a manifest, of a folder's `manifest.csv`, or of a folder with one subfolder a person."""
    if source.is_dir() and (source / "manifest.csv").is_file():
        source /= "manifest.csv"
    if not source.exists():
        raise InvalidRequest(f"There is no folder or manifest at {source}.")
    scans = _list_folder(source) if source.is_dir() else _list_manifest(source)
    if not scans:
        raise InvalidRequest(
            f"{source} lists no scans. Give a folder with one subfolder of scans a person, "
            "or a CSV manifest with the columns file and person."
        )
    return scans


def _list_folder(folder: Path) -> list[ListedScan]:
    scans = []
    for person in sorted(folder.iterdir()):
        files = [
            path
            for path in sorted(person.rglob("*") if person.is_dir() else ())
            if path.is_file()
            and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        ]
        # Someone with nothing but companions is listed all the same, to be refused by name.
        chosen = [path for path in files if not _is_companion(path)] or files
        name = unicodedata.normalize("NFC", person.name)  # macOS stores accents apart
        scans += [ListedScan(path, name, _intrinsics_beside(path, folder)) for path in chosen]
    return scans


def _is_companion(path: Path) -> bool:
    if path.suffix.lower() != ".png":
        return _suffix(path) in _COMPANION_SUFFIXES
    with path.open("rb") as file:
        return file.read(25)[24:] == b"\x08"  # bits a sample: a texture, not depth


def _list_manifest(manifest: Path) -> list[ListedScan]:
    scans = []
    for row in read_table(manifest.read_bytes(), ("file", "person"), _MANIFEST_ALIASES):
        file, person, named = row.pop("file"), row.pop("person"), row.pop("intrinsics", "")
        if not (file and person):
            raise InvalidRequest(f"Line {row.line} of {manifest.name} needs both a file and a person.")
        path = manifest.parent / file.replace("\\", "/")
        intrinsics = (
            manifest.parent / named.replace("\\", "/") if named else _intrinsics_beside(path, manifest.parent)
        )
        scans.append(ListedScan(path, person, intrinsics, dict(row)))
    return scans


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _intrinsics_beside(path: Path, root: Path) -> Path | None:
    """`NAME.json` beside a depth image, or else the nearest `intrinsics.json` up to the root."""
    if _suffix(path) not in _PICTURE_SUFFIXES:
        return None
    folders = [path.parent, *(folder for folder in path.parent.parents if folder.is_relative_to(root))]
    own = path.with_name(path.name.removesuffix(".gz")).with_suffix(".json")
    return next(
        (each for each in (own, *(folder / "intrinsics.json" for folder in folders)) if each.is_file()), None
    )
