"""What a laser scanner or a depth camera makes of a scene."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from facemetry.arrays import Bools, Floats
from facemetry.lab.simulation.fields import image_field
from facemetry.lab.simulation.surface import Surface, render


@dataclass(frozen=True)
class Sensor:
    """Lengths are in mm at the face."""

    spacing: float
    noise: float  # RMS, along the ray
    distance: float
    correlation: float = 0.0  # sigma of the noise's blur; 0 is white
    blur: float = 0.0  # sigma of the surface's blur; across an edge it leaves flying pixels
    quantum: float = 0.0
    warp: float = 0.0  # RMS of a smooth error that is fixed to the view
    steepest: float = 74.0  # degrees from the ray beyond which nothing is seen
    spikes: float = 0.0  # share of the points
    dropouts: float = 1.0  # how readily eyebrows, pupils and hair go missing
    baseline: float = 0.0  # to the projector, whose shadows are holes
    room: float = 0.0  # chance that the wall behind is in range
    view: tuple[float, float] = (250.0, 320.0)  # width and height


def measure(scene: Surface, sensor: Sensor, rng: Generator) -> Floats:
    """(N, 3) float32 points of a scene in the camera's frame: x right, y down, z away."""
    focal = sensor.distance / sensor.spacing
    shape = round(sensor.view[1] / sensor.spacing), round(sensor.view[0] / sensor.spacing)
    across = ((np.arange(shape[1]) - (shape[1] - 1) / 2) / focal).astype(np.float32)
    down = ((np.arange(shape[0]) - (shape[0] - 1) / 2) / focal).astype(np.float32)

    depth, facing, hairy, dark = render(scene, focal, shape)
    person = np.isfinite(depth)
    depth[~person] = sensor.distance
    strands = image_field(shape, 1.0 / sensor.spacing, rng, stretch=6)
    depth += hairy * strands * 0.9
    patches = image_field(shape, 1.6 / sensor.spacing, rng)
    seen = person & (facing - 0.03 * np.abs(patches) > np.cos(np.radians(sensor.steepest)))
    seen &= (dark * sensor.dropouts * 5 - 4 < patches) & (dark < 0.99)
    if sensor.blur:
        depth = _blur(depth, person & (dark < 0.99), sensor.blur / sensor.spacing)

    noise = sensor.noise * image_field(shape, sensor.correlation / sensor.spacing, rng)
    noise *= 1 + np.square(np.square(1 - facing)) * 2 + hairy
    if rng.random() < sensor.room:
        wall = _wall(across, down, sensor.distance, rng)
        rim = person & ~seen & (rng.random(shape, np.float32) < 0.1)
        depth[rim] += (wall[rim] - depth[rim]) * rng.random(rim.sum()) ** 3  # flying pixels
        noise[~person] *= np.minimum(np.square(wall[~person] / sensor.distance) / 3, 12)
        depth = np.where(person, depth, wall)
        seen |= rim | ~person
        person = np.ones_like(person)
    if sensor.baseline:
        seen &= _lit(across, np.where(person, depth, np.float32(1e6)), sensor.baseline, 1 / focal)
    depth += noise
    if sensor.warp:
        depth += sensor.warp * image_field(shape, 25 / sensor.spacing, rng)

    rows, columns = np.nonzero(seen)
    z = depth[seen]
    # Spikes gather where the light comes back badly.
    spiked = rng.random(len(z), np.float32) < sensor.spikes * (1 + 12 * dark[seen] + 8 * (facing[seen] < 0.4))
    z[spiked] += rng.choice([-1, 1], spiked.sum()) * (2 + rng.exponential(7, spiked.sum()))
    if sensor.quantum:
        z = np.round(z / sensor.quantum) * sensor.quantum
    return np.stack([across[columns] * z, down[rows] * z, z], axis=1)


def _blur(depth: Floats, known: Bools, sigma: float) -> Floats:
    weight = known.astype(np.float32)
    total = cv2.GaussianBlur(depth * weight, (0, 0), sigma)
    return np.where(known, total / np.maximum(cv2.GaussianBlur(weight, (0, 0), sigma), 1e-6), depth)


def _wall(across: Floats, down: Floats, distance: float, rng: Generator) -> Floats:
    """Two planes behind the person that meet in a corner."""
    planes = [
        (distance + rng.uniform(350, 1600))
        / np.maximum(1 + rng.normal(0, 0.4) * across + rng.normal(0, 0.2) * down[:, None], 0.4)
        for _ in range(2)
    ]
    return np.asarray(np.maximum(np.minimum(*planes), distance + 260), np.float32)


def _lit(across: Floats, depth: Floats, baseline: float, pixel: float) -> Bools:
    """Where a projector beside the camera reaches: along a row, its rays must keep their order."""
    rays = across + baseline / depth
    if baseline > 0:
        return np.asarray(rays > np.maximum.accumulate(rays, axis=1) - pixel / 2)
    return np.asarray(rays < np.minimum.accumulate(rays[:, ::-1], axis=1)[:, ::-1] + pixel / 2)
