"""Pack ICT Face Model Light into the one file that `facemetry simulate` reads.

git clone https://github.com/ICT-VGL/ICT-FaceKit
python scripts/convert_face_model.py ICT-FaceKit/FaceXModel ict_facekit.npz
"""

import argparse
from pathlib import Path

import numpy as np

from facemetry.arrays import Floats, Ints
from facemetry.lab.simulation.face_model import VERTICES  # lashes and tear films come after these

NEUTRAL = "generic_neutral_mesh"
# The vertices of the 68 Multi-PIE landmarks, as upstream's README lists them.
LANDMARKS68 = """
    1225 1888 1052 367 1719 1722 2199 1447 966 3661 4390 3927 3924 2608 3272 4088 3443
    268 493 1914 2044 1401 3615 4240 4114 2734 2509 978 4527 4942 4857 1140 2075 1147 4269 3360
    1507 1542 1537 1528 1518 1511 3742 3751 3756 3721 3725 3732
    5708 5695 2081 0 4275 6200 6213 6346 6461 5518 5957 5841 5702 5711 5533 6216 6207 6470 5517 5966
"""


def rows(path: Path, keyword: str) -> list[list[str]]:
    return [line.split()[1:] for line in path.read_text().splitlines() if line.startswith(keyword + " ")]


def vertices(path: Path) -> Floats:
    """(VERTICES, 3) in mm; upstream is in cm."""
    return np.array([[10 * float(value) for value in row] for row in rows(path, "v")[:VERTICES]])


def triangles(path: Path) -> Ints:
    polygons = [[int(corner.split("/")[0]) - 1 for corner in row] for row in rows(path, "f")]
    fans = [(p[0], p[i], p[i + 1]) for p in polygons if max(p) < VERTICES for i in range(1, len(p) - 1)]
    return np.array(fans, np.int32)


def convert(folder: Path, output: Path) -> None:
    neutral = folder / f"{NEUTRAL}.obj"
    mean = vertices(neutral)
    identities = sorted(folder.glob("identity*.obj"))
    others = (NEUTRAL, "identity", "PupilDilate")
    expressions = sorted(path for path in folder.glob("*.obj") if not path.stem.startswith(others))
    np.savez_compressed(
        output,
        mean=mean.astype(np.float32),
        triangles=triangles(neutral),
        identity=np.array([vertices(path) - mean for path in identities], np.float16),
        expression=np.array([vertices(path) - mean for path in expressions], np.float16),
        expression_names=np.array([path.stem for path in expressions]),
        landmarks68=np.array(LANDMARKS68.split(), np.int32),
    )
    print(f"Wrote {output}: {len(identities)} identity modes, {len(expressions)} expressions.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="upstream's FaceXModel folder")
    parser.add_argument("output", type=Path, help="the .npz file to write")
    arguments = parser.parse_args()
    if not (arguments.folder / f"{NEUTRAL}.obj").is_file():
        parser.error(f"{arguments.folder} has no {NEUTRAL}.obj; name upstream's FaceXModel folder")
    convert(arguments.folder, arguments.output)
