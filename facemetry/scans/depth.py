"""Depth images: 16-bit PNG, PGM and TIFF, and their projection to points."""

import re
import struct
from dataclasses import dataclass

import cv2
import numpy as np

from facemetry.arrays import Array, Floats
from facemetry.errors import UnreadableScan
from facemetry.limits import check_count
from facemetry.scans.compiling import bare_kernel
from facemetry.scans.intrinsics import parse_intrinsics
from facemetry.scans.refusals import SEND_DEPTH, damaged, truncated
from facemetry.scans.scan import Scan

COLOUR = f"This is a colour photo or a colourised depth picture, which holds no measured depth. {SEND_DEPTH}"
EIGHT_BIT = f"This is an 8-bit picture: 256 levels are too few to hold a face's depth. {SEND_DEPTH}"

_WIDTH, _HEIGHT, _SAMPLES, _TILE_WIDTH, _TILE_HEIGHT = 256, 257, 277, 322, 323  # TIFF tags


@dataclass(frozen=True)
class DepthImage:
    """values: (H, W) distances along the optical axis, in a unit that the request gives."""

    values: Array

    def project(self, intrinsics: bytes | str | None, mm_per_value: float | None) -> Scan:
        """Points in mm. Unless told otherwise, integers are millimetres and floats are metres."""
        height, width = self.values.shape
        camera = parse_intrinsics(intrinsics, width, height)
        integers = self.values.dtype.kind != "f"
        saturated = float(np.iinfo(self.values.dtype).max) if integers else np.inf
        mm_per_value = mm_per_value or (1.0 if integers else 1000.0)
        points = np.empty((height * width, 3), np.float32)
        depth = self.values.astype(np.float32, order="C")
        count = _project(depth, saturated, mm_per_value, camera.fx, camera.fy, camera.cx, camera.cy, points)
        return Scan(points[:count], scale=1.0, from_camera=True)


def read_png(data: bytes) -> DepthImage:
    if len(data) < 26 or b"IEND" not in data[-1024:]:
        raise truncated("PNG", "it has no end mark")
    width, height, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
    if colour_type not in (0, 4):
        raise UnreadableScan(COLOUR)
    if bits < 16:
        raise UnreadableScan(EIGHT_BIT)
    return _decode("PNG", data, width * height)


def read_pgm(data: bytes) -> DepthImage:
    if data[1:2] in b"36":
        raise UnreadableScan(COLOUR)
    header = re.match(rb"P[25]" + rb"(?:\s|#[^\r\n]*+)++(\d{1,30})" * 3 + rb"\s", data[:4096])
    if header is None:
        raise damaged("PGM", "its header has no width, height and maximum")
    return _decode("PGM", data, int(header[1]) * int(header[2]))


def read_tiff(data: bytes) -> DepthImage:
    order = "<" if data.startswith(b"II") else ">"
    tags: dict[int, int] = {}
    try:
        (at,) = struct.unpack_from(order + "I", data, 4)
        for entry in range(struct.unpack_from(order + "H", data, at)[0]):
            tag, kind, _, raw = struct.unpack_from(order + "HHI4s", data, at + 2 + 12 * entry)
            (value,) = struct.unpack_from(order + {3: "H", 4: "I"}.get(kind, "4s"), raw)
            tags[tag] = max(tags.get(tag, 0), value if isinstance(value, int) else 2**32)
    except struct.error:
        raise truncated("TIFF", "it ends before its directory") from None
    if tags.get(_SAMPLES, 1) > 1:
        raise UnreadableScan(COLOUR)
    tile = tags.get(_TILE_WIDTH, 0) * tags.get(_TILE_HEIGHT, 0)
    return _decode("TIFF", data, max(tags.get(_WIDTH, 0) * tags.get(_HEIGHT, 0), tile))


def _decode(kind: str, data: bytes, pixels: int) -> DepthImage:
    check_count(pixels, "points (pixels)")
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        image = None
    if image is None:
        raise UnreadableScan(f"The {kind} file is truncated or damaged. Copy or export it again.")
    if image.ndim != 2:
        raise UnreadableScan(COLOUR)
    if image.dtype.itemsize == 1:
        raise UnreadableScan(EIGHT_BIT)
    return DepthImage(image)


@bare_kernel
def _project(
    depth: Floats, saturated: float, mm: float, fx: float, fy: float, cx: float, cy: float, points: Floats
) -> int:
    count = 0
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            if 0 < depth[row, column] < saturated:
                z = depth[row, column] * mm
                points[count, 0] = (column - cx) / fx * z
                points[count, 1] = (row - cy) / fy * z
                points[count, 2] = z
                count += 1
    return count
