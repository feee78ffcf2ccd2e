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
    """Bilinear values of a float32 (HEIGHT, WIDTH) image at `xy` (n, 2+) or (m, n, 2+) mm; NaN outside."""
    columns, rows = np.atleast_2d(xy[..., 0] - LEFT, TOP - xy[..., 1])
    values = cv2.remap(
        image,
        columns.astype(np.float32),
        rows.astype(np.float32),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_CONSTANT,
        borderValue=(np.nan,) * 4,
    )
    return np.asarray(values, np.float32).reshape(xy.shape[:-1])


def blurred(image: Floats, sigma: float) -> Floats:
    """A Gaussian blur, `sigma` in pixels, that takes everything beyond the border as zero."""
    size = 2 * int(2.5 * sigma + 0.5) + 1
    return np.asarray(
        cv2.GaussianBlur(image, (size, size), sigma, borderType=cv2.BORDER_CONSTANT), np.float32
    )


def weighted_blur(image: Floats, weights: Floats, sigma: float, damping: float = 1e-6) -> Floats:
    """The local weighted mean of a finite image. It fades to zero where the weights fall below `damping`."""
    return blurred(image * weights, sigma) / (blurred(weights, sigma) + np.float32(damping))
