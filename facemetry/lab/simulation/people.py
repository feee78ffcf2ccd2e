"""A person's head: what they were born with, and what it looks like on one day."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from facemetry.arrays import Floats
from facemetry.lab.simulation.face_model import FACE, SKIN, FaceModel, blend, with_rms
from facemetry.lab.simulation.fields import smoothstep, space_field
from facemetry.lab.simulation.populations import Family, Sitting
from facemetry.lab.simulation.surface import Surface, join, sheet


@dataclass(frozen=True)
class Person:
    vertices: Floats  # (V, 3) neutral, before `size`
    size: float
    hair: float  # thickness, mm; 0 is bald
    hairline: float  # y at the middle of the forehead
    long_hair: bool
    beard: float  # thickness, mm
    brows: float  # how dark, 0 to 1


class _Anatomy:
    """(V,) weights of the parts of the head."""

    def __init__(self, model: FaceModel) -> None:
        x, y, z = model.mean.T
        self.skin = np.zeros_like(x)
        self.skin[SKIN] = 1
        self.brows = np.minimum(1.3 * model.near((34, 57, 100), (16, 4.5, 25)), 1) * self.skin
        self.pupils = model.near((31.5, 36, 96), (4, 4, 8))
        self.nostrils = model.near((9, -3, 112), (4, 4, 5))
        self.mouth = (1 - self.skin) * (y < 0) * smoothstep(z, 98, 80)
        self.cheeks = model.near((52, -25, 75), (22, 30, 40)) + model.near((0, -85, 65), (35, 14, 22))
        lips = np.minimum(1.6 * model.near((0, -35, 112), (19, 7.5, 30)), 1)
        self.beard = smoothstep(y + 0.3 * np.minimum(np.abs(x), 40), -10, -22) * (1 - lips) * self.skin
        self.beard *= smoothstep(y, -110, -90) * smoothstep(z, 15, 35)
        # Added to y, this makes the hairline level: it falls past the temples and behind the ears.
        self.recession = 45 * smoothstep(z, 78, 42) + 85 * smoothstep(z, 0, -35)
        self.outwards = model.mean - np.array([0, 40, 10], np.float32)
        self.outwards /= np.linalg.norm(self.outwards, axis=1, keepdims=True)

        nose = model.near((0, 12, 120), (17, 26, 40))
        self.flatten = np.zeros_like(model.mean)
        self.flatten[:, 0] = 0.3 * x * model.near((0, -3, 110), (20, 14, 25))
        self.flatten[:, 2] = 4 * model.near((44, 22, 85), (20, 24, 35)) - 2 * model.near(
            (0, 50, 108), (22, 13, 20)
        )
        self.flatten[:, 2] -= 0.3 * nose * np.logaddexp(0, (z - 100) / 4) * 4


_anatomy = cache(_Anatomy)


def family_face(model: FaceModel, family: Family, rng: Generator) -> Floats:
    """(V, 3) the mean face of a family."""
    # Damping the first modes, which are mostly size, puts the offset into the shape.
    weights = rng.standard_normal(len(model.identity)) * np.minimum(
        np.arange(len(model.identity)) / 6 + 0.3, 1
    )
    offset = with_rms(blend(weights, model.identity), 1.0)
    for scale, amplitude in ((28, 0.7), (12, 0.35)):
        offset += with_rms(space_field(model.mean, scale, rng, symmetry=0.97), amplitude)
    return (
        model.mean + with_rms(offset, family.offset) + np.float32(family.flatness) * _anatomy(model).flatten
    )


def draw_person(model: FaceModel, family: Family, mean: Floats, rng: Generator) -> Person:
    vertices = mean + blend(rng.normal(0, family.spread, len(model.identity)), model.identity)
    for scale, amplitude in family.detail.items():
        vertices += with_rms(space_field(model.mean, scale, rng, symmetry=0.8), amplitude)
    bald = rng.random() < 0.12
    return Person(
        vertices,
        family.size,
        hair=0.0 if bald else rng.uniform(4, 22),
        hairline=rng.uniform(92, 118),
        long_hair=not bald and rng.random() < 0.35,
        beard=rng.uniform(0.7, 5) * (rng.random() < family.beards),
        brows=rng.uniform(0.3, 0.95),
    )


def expression_offsets(
    model: FaceModel, shapes: Mapping[str, float], strength: float, habit: Generator, rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """Blend shape weights, and (V, 1) gains and a (V, 3) drift that make the movement this person's own.

    `habit` is seeded by the person and the expression, `rng` by the sitting.
    """
    stems = [name.removesuffix("_L").removesuffix("_R") for name in model.expression_names]
    optional = sorted({stem for stem in stems if not stem.startswith(("eyeLook", "eyeBlink", "mouthClose"))})
    extra, most = (2, 0.3) if shapes else (5, 0.9)
    own = {str(stem): habit.uniform(0.1, most) for stem in habit.choice(optional, extra, replace=False)}
    own |= {
        stem: weight if weight == 1 else weight * habit.uniform(0.6, 1.3) for stem, weight in shapes.items()
    }
    lean = habit.normal(0, 0.1) + rng.normal(0, 0.06)
    sides = np.array([name.endswith("_L") - name.endswith("_R") for name in model.expression_names])
    weights = np.array([own.get(stem, 0.0) for stem in stems]) * strength * (1 + lean * sides)
    gains = 1 + 0.13 * space_field(model.mean, 20, habit)[:, :1]
    return np.minimum(weights, 1.1), gains, 0.07 * space_field(model.mean, 9, habit, symmetry=0.7)


def sit(
    model: FaceModel,
    person: Person,
    sitting: Sitting,
    expression: tuple[Floats, Floats, Floats] | None,
    rng: Generator,
) -> Floats:
    """(V, 3) the skin on one day."""
    names = model.expression_names
    weights = rng.uniform(0, sitting.resting, len(names)) * (rng.random(len(names)) < sitting.restless)
    weights[names.index("mouthClose")] = weights[names.index("jawOpen")] * rng.random()  # it undoes jawOpen
    if rng.random() < sitting.eyes_shut:
        weights[[names.index("eyeBlink_L"), names.index("eyeBlink_R")]] = rng.uniform(0.9, 1)
    if expression is None:
        movement = blend(weights, model.expression)
        if rng.random() < sitting.lips_shut:
            closing, (upper, lower) = model.expression[names.index("mouthClose")], model.inner_lips
            gap = person.vertices[upper] + movement[upper] - person.vertices[lower] - movement[lower]
            movement += closing * max(gap[1] / (closing[lower, 1] - closing[upper, 1]), 0)
    else:
        strong, gains, drift = expression
        movement = blend(np.maximum(weights, strong), model.expression) * gains
        movement += drift * np.minimum(np.sqrt(np.einsum("ij,ij->i", movement, movement)), 10)[:, None]

    change = space_field(model.mean, sitting.change_scale, rng)[:, 0]
    change -= change[FACE].mean()
    change *= sitting.change / change[FACE].std()
    change += rng.normal(0, sitting.weight) * _anatomy(model).cheeks
    return person.vertices + movement + change[:, None] * model.normals


def groom(model: FaceModel, person: Person, skin: Floats, rng: Generator) -> Surface:
    """The head with its hair, which never lies the same way twice."""
    parts = _anatomy(model)
    lumps = space_field(model.mean, 11, rng)
    height = model.mean[:, 1] + parts.recession + 3 * lumps[:, 0] - np.float32(person.hairline)
    scalp = smoothstep(height, -2, 8) * parts.skin * (person.hair > 0)
    hair = (
        smoothstep(height, -2, 28) * scalp * (1 + 0.2 * lumps[:, 1]) * (person.hair * rng.uniform(0.7, 1.3))
    )
    beard = person.beard * rng.uniform(0.7, 1.3)
    vertices = skin + hair[:, None] * parts.outwards + (beard * parts.beard)[:, None] * model.normals

    hairy = scalp + 0.25 * parts.brows + min(beard / 6, 0.6) * parts.beard
    dark = np.maximum.reduce(
        [
            scalp * rng.uniform(0.3, 0.8),
            parts.brows * person.brows,
            parts.pupils * rng.uniform(0.3, 0.95),
            parts.nostrils * 0.9,
            parts.mouth * 0.85,
            parts.beard * min(beard / 8, 0.55),
        ]
    )
    head = Surface(vertices, model.triangles, np.stack([hairy, dark], axis=1, dtype=np.float32))
    return join([head, _long_hair(skin, person.hair, rng)]) if person.long_hair else head


def _long_hair(skin: Floats, thickness: float, rng: Generator) -> Surface:
    """A curtain round the back and the sides of the head."""
    opening = rng.uniform(0.95, 1.45)
    angle, y = np.meshgrid(
        np.linspace(opening, 2 * np.pi - opening, 48), np.linspace(125, rng.uniform(-170, -60), 24)
    )
    width = np.abs(skin[FACE, 0]).max() + 8 + thickness / 2
    swell = np.sqrt(1 - np.square(np.maximum(y - 45, 0) / 105)) * (1 + rng.normal(0, 0.025, 48))
    x, z = width * swell * np.sin(angle), 8 + (width + 18) * swell * np.cos(angle)
    return sheet(x, y, z, hairy=1.0, dark=rng.uniform(0.3, 0.75))


def torso(rng: Generator) -> Surface:
    """Shoulders and a chest in creased cloth."""
    around, up = np.meshgrid(np.linspace(-np.pi, np.pi, 72), np.linspace(0, np.pi / 2, 28))
    ring = np.cos(up) ** 0.75
    x = rng.uniform(185, 235) * ring * np.sign(np.sin(around)) * np.abs(np.sin(around)) ** 0.8
    y = -330 + rng.uniform(200, 218) * np.sin(up) ** 0.75
    z = -20 + rng.uniform(100, 125) * ring * np.sign(np.cos(around)) * np.abs(np.cos(around)) ** 0.8
    body = sheet(x, y, z, dark=rng.uniform(0, 0.45))
    creases = space_field(body.vertices * np.float32(0.5), 6, rng) * np.float32(rng.uniform(0.5, 3))
    return Surface(body.vertices + creases, body.triangles, body.material)
