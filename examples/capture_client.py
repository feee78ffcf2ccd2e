"""Watch a doorway with a RealSense depth camera, and post one attempt for each approach.

The trigger is someone standing still in front of the camera. It arms again once they have gone.

This client has been run on recorded frames only. It has never met a camera.

    pip install httpx numpy opencv-python-headless pyrealsense2
    export FACEMETRY_URL=http://127.0.0.1:8000 FACEMETRY_API_KEY=...    # a device key for this door
    python capture_client.py front
    python capture_client.py front --recording FOLDER    # 16-bit PNGs in mm, and intrinsics.json
"""

import argparse
import json
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np
from numpy.typing import NDArray

NEAR_M, FAR_M = 0.2, 0.9
PRESENT_SHARE = 0.08  # of the middle of the picture; a head at FAR_M fills about this much
STILL_FRAMES, STILL_M = 6, 0.02
GONE_FRAMES = 15  # half a second, so that a dropout does not count as leaving
SENT_FRAMES = 3  # the service merges them into one cleaner face


@dataclass(frozen=True)
class Frame:
    depth: NDArray[Any]  # (height, width) uint16; 0 is no measurement
    unit_m: float
    intrinsics: str  # JSON

    def distance(self) -> float | None:
        """Metres to whoever stands in the middle of the picture."""
        height, width = self.depth.shape
        middle = self.depth[height // 4 : -height // 4, width // 4 : -width // 4] * self.unit_m
        near = middle[(middle > NEAR_M) & (middle < FAR_M)]
        return float(np.median(near)) if near.size > PRESENT_SHARE * middle.size else None

    def png(self) -> bytes:
        """Without the room behind, which the service does not need."""
        foreground = self.depth * (self.depth * self.unit_m < FAR_M + 0.2)
        return cv2.imencode(".png", foreground)[1].tobytes()


def camera_frames() -> Iterator[Frame]:
    import pyrealsense2 as rs  # type: ignore[import-not-found]

    pipeline, config = rs.pipeline(), rs.config()
    config.enable_stream(rs.stream.depth, 640, 480, rs.format.z16, 30)
    profile = pipeline.start(config)
    try:
        unit_m = profile.get_device().first_depth_sensor().get_depth_scale()
        lens = profile.get_stream(rs.stream.depth).as_video_stream_profile().get_intrinsics()
        intrinsics = json.dumps(
            {key: getattr(lens, key) for key in ("width", "height", "fx", "fy", "ppx", "ppy")}
        )
        while True:
            # A copy, because the driver has few buffers and waits for them to come back.
            yield Frame(np.array(pipeline.wait_for_frames().get_depth_frame().get_data()), unit_m, intrinsics)
    finally:
        pipeline.stop()


def recorded_frames(folder: Path) -> Iterator[Frame]:
    intrinsics = (folder / "intrinsics.json").read_text("utf-8-sig")
    for path in sorted(folder.glob("*.png")):
        depth = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        if depth is None or depth.ndim != 2 or depth.dtype != np.uint16:
            sys.exit(f"{path} is not a 16-bit depth image.")
        yield Frame(depth, 0.001, intrinsics)


def approaches(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """The frames to send, once for each person who walks up and stands still."""
    recent: deque[tuple[float, Frame]] = deque(maxlen=STILL_FRAMES)
    armed, empty_frames = True, 0
    for frame in frames:
        if (distance := frame.distance()) is None:
            recent.clear()
            empty_frames += 1
            armed = armed or empty_frames >= GONE_FRAMES
            continue
        empty_frames = 0
        recent.append((distance, frame))
        if armed and len(recent) == STILL_FRAMES and np.ptp([metres for metres, _ in recent]) < STILL_M:
            armed = False
            yield [still for _, still in recent][-SENT_FRAMES:]


def post_attempt(http: httpx.Client, door: str, frames: list[Frame]) -> None:
    """Never retried: by then the person may have gone."""
    try:
        response = http.post(
            f"/v1/doors/{door}/attempts",
            files=[("scan", ("depth.png", frame.png())) for frame in frames],
            data={"intrinsics": frames[0].intrinsics, "depth_unit_m": str(frames[0].unit_m)},
        )
    except httpx.HTTPError as error:
        print(f"The service did not answer: {error}", file=sys.stderr)
        return
    print(response.text, file=sys.stdout if response.is_success else sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("door")
    parser.add_argument("--recording", type=Path, help="replay this folder instead of opening a camera")
    arguments = parser.parse_args()
    key = os.environ.get("FACEMETRY_API_KEY") or sys.exit("Set FACEMETRY_API_KEY to this door's device key.")
    url = os.environ.get("FACEMETRY_URL", "http://127.0.0.1:8000")

    frames = recorded_frames(arguments.recording) if arguments.recording else camera_frames()
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=5) as http:
        for approach in approaches(frames):
            post_attempt(http, arguments.door, approach)


if __name__ == "__main__":
    main()
