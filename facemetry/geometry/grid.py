"""The face frame, and the range image that samples it.

The frame is in mm with the generic nose tip at the origin: +x to the subject's left, +y up, +z out of the
face. A range image holds z at whole millimetres, upright as a picture, with NaN where nothing is known.
"""

import cv2
import numpy as np

from facemetry.arrays import Floats

WIDTH, HEIGHT = 160, 184
LEFT, TOP = -80.0, 100.0  # x of column 0 and y of row 0

PIXEL_X, PIXEL_Y = np.meshgrid(
    LEFT + np.arange(WIDTH, dtype=np.float32), TOP - np.arange(HEIGHT, dtype=np.float32)
)


def sample_image(image: Floats, xy: Floats) -> Floats:
    """Bilinear values of a float32 (HEIGHT, WIDTH) image at `xy` (..., 2 or more) mm; NaN outside it."""
    where = np.empty((1, xy[..., 0].size, 2), np.float32)
    where[0, :, 0] = xy[..., 0].ravel() - LEFT
    where[0, :, 1] = TOP - xy[..., 1].ravel()
    values = cv2.remap(
        image, where[..., 0], where[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, (np.nan,) * 4
    )
    return np.asarray(values, np.float32).reshape(xy.shape[:-1])
