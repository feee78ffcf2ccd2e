"""One scan for each (population, person, condition, sitting), the same every time."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from facemetry.arrays import Floats
from facemetry.errors import InvalidRequest
from facemetry.lab.simulation import people
from facemetry.lab.simulation.degradations import DEGRADATIONS, crop, degrade
from facemetry.lab.simulation.face_model import load_face_model
from facemetry.lab.simulation.fields import smoothstep
from facemetry.lab.simulation.occluders import OCCLUDERS, occluder
from facemetry.lab.simulation.populations import CROWD_SPAN, POPULATIONS, Family, Population, crowd
from facemetry.lab.simulation.sensors import measure
from facemetry.lab.simulation.surface import Surface, join
from facemetry.scans.scan import Scan

CONDITIONS = {
    "reference": "neutral, by laser: the scan to enrol",
    "neutral": "the same on another day",
    "expression": "a strong expression",
    "yaw30": "turned 30° to one side",
    "turned": "turned 10° to 40°",
    "consumer": "by a consumer depth camera",
    "occluded": "a hand, a fringe or glasses over a fifth of the face",
    **{name: f"`occluded`, by the {name} alone" for name in OCCLUDERS},
    "original": "without spikes, as the first paper's probes are before it crops them",
    **dict.fromkeys(DEGRADATIONS, "`original`, cropped and degraded"),
    "second": "for training: neutral, by either sensor",
    "acted": "for training: a strong expression, mostly by laser",
    "mixed": "for training: turned, consumer, occluded or degraded, often several at once",
}
_EXPRESSIVE = {"reference": 0.0, "neutral": 0.0, "second": 0.0, "expression": 1.0, "acted": 1.0}  # else 40%
_CONSUMER = {"consumer": 1.0, "second": 0.5, "acted": 0.15}
_MIXES = {
    "turned": 0.2,
    "consumer": 0.12,
    "consumer+turned": 0.14,
    "occluded": 0.24,
    "occluded+turned": 0.05,
    "consumer+occluded": 0.07,
    "degraded": 0.16,
    "degraded+turned": 0.02,
}


@dataclass(frozen=True)
class Setup:
    """What is asked of the person and the sensor."""

    expression: str = "neutral"
    occlusion: str = "none"
    consumer: bool = False
    turn: tuple[float, float] | None = None  # yaw and pitch in degrees, in place of the sitting's own
    degradation: str | None = None

    def __str__(self) -> str:
        parts = [
            self.consumer and "consumer",
            self.turn and "turned",
            self.occlusion != "none" and "occluded",
            self.degradation,
        ]
        plain = "neutral" if self.expression == "neutral" else "expression"
        return "+".join(part for part in parts if isinstance(part, str)) or plain


@dataclass(frozen=True)
class SimulatedRecord:
    """A scan in mm, in the sensor's frame, with its labels. `landmarks` are (15, 3) in the same frame."""

    person: str
    condition: str
    setup: Setup
    points: Floats
    landmarks: Floats

    def read(self) -> Scan:
        """As a point cloud file would give it: the unit and the orientation are not told."""
        return Scan(self.points)


@dataclass(frozen=True)
class Simulator:
    """Light to pickle: each process loads the face model once."""

    face_model: Path
    population_name: str

    def __post_init__(self) -> None:
        if self.population_name not in POPULATIONS:
            raise InvalidRequest(
                f"No population {self.population_name!r}; choose from {', '.join(POPULATIONS)}."
            )

    @property
    def population(self) -> Population:
        return POPULATIONS[self.population_name]

    def person_id(self, person: int) -> str:
        return f"{self.population_name}-{person:05d}"

    def check(self, conditions: Iterable[str]) -> None:
        """Refuses an unknown condition or an unusable face model."""
        for condition in conditions:
            if condition not in CONDITIONS:
                raise InvalidRequest(f"No condition {condition!r}; choose from {', '.join(CONDITIONS)}.")
        load_face_model(self.face_model)

    def scan(self, person: int, condition: str, sitting: int = 0) -> SimulatedRecord:
        self.check([condition])
        # The nine degradations are of one and the same sitting.
        source = "original" if condition in DEGRADATIONS else condition
        rng = self._random(person, source, sitting)
        setup = self._setup(source, rng)
        points, landmarks = self._measure(person, setup, source == "original", rng)
        if condition in DEGRADATIONS:
            setup = replace(setup, degradation=condition)
        if setup.degradation:
            points = crop(points, landmarks[0])
            points = degrade(points, setup.degradation, self._random(person, condition, sitting, "degrade"))
        label = str(setup) if condition in ("second", "acted", "mixed") else condition
        return SimulatedRecord(self.person_id(person), label, setup, points, landmarks)

    def _random(self, *key: int | str) -> Generator:
        parts = (self.population_name, *key)
        return np.random.default_rng([zlib.crc32(p.encode()) if isinstance(p, str) else p for p in parts])

    def _setup(self, condition: str, rng: Generator) -> Setup:
        traits = str(rng.choice(list(_MIXES), p=list(_MIXES.values()))) if condition == "mixed" else condition
        side = rng.choice([-1, 1])
        turn = None
        if condition == "yaw30":
            turn = side * 30 + rng.normal(0, 6), rng.normal(0, 6)
        elif condition == "turned":
            turn = side * rng.uniform(10, 40), rng.normal(0, 6)
        elif "turned" in traits:
            turn = side * 45 * np.sqrt(rng.random()), rng.uniform(-20, 20)
        expressive = rng.random() < _EXPRESSIVE.get(condition, 0.4)
        occlusion = condition if condition in OCCLUDERS else "none"
        return Setup(
            expression=str(rng.choice(list(self.population.expressions))) if expressive else "neutral",
            occlusion=str(rng.choice(OCCLUDERS, p=[0.4, 0.3, 0.3])) if "occluded" in traits else occlusion,
            consumer="consumer" in traits or rng.random() < _CONSUMER.get(condition, 0.0),
            turn=turn,
            degradation=str(rng.choice(DEGRADATIONS)) if "degraded" in traits else None,
        )

    def _measure(self, index: int, setup: Setup, clean: bool, rng: Generator) -> tuple[Floats, Floats]:
        model, population, person = load_face_model(self.face_model), self.population, _person(self, index)
        sitting = population.sitting(rng)
        sensor = (population.consumer if setup.consumer else population.laser)(rng)
        expression = None
        if setup.expression != "neutral":
            habit = self._random(index, "habit", setup.expression)
            shapes, strength = population.expressions[setup.expression], rng.uniform(*population.strength)
            expression = people.expression_offsets(model, shapes, strength, habit, rng)
        skin = people.sit(model, person, sitting, expression, rng)
        parts = [people.groom(model, person, skin, rng)]
        if setup.occlusion != "none":
            share = rng.uniform(*population.covered)
            parts.append(occluder(setup.occlusion, parts[0], skin[model.landmarks], share, rng))

        # The head turns on the neck; the body follows it part of the way.
        angles = rng.normal(0, sitting.pose, 3)
        angles[:2] = setup.turn or angles[:2]
        head = _rotation(angles)
        body = _rotation(angles * rng.uniform(0, [1, 0.4, 0.4]))
        scene = join(parts)
        vertices = (scene.vertices - _PIVOT) @ head
        neck = np.flatnonzero(model.mean[:, 1] + 0.45 * model.mean[:, 2] < -65)
        follows = smoothstep(model.mean[neck, 1] + 0.45 * model.mean[neck, 2], -65, -135)[:, None]
        vertices[neck] += follows * ((scene.vertices[neck] - _PIVOT) @ (body - head))
        scene = replace(scene, vertices=vertices)
        if rng.random() < sitting.clothed:
            torso = people.torso(rng)
            scene = join([scene, replace(torso, vertices=(torso.vertices - _PIVOT) @ body)])

        size = np.float32(person.size * (1 + rng.normal(0, sitting.scale_error)))
        aim = (np.array([0, -8, 85]) - _PIVOT) @ head * size + rng.normal(0, [6, 6, 12])
        shift = (np.array([0, 0, sensor.distance]) - aim).astype(np.float32)
        scene = Surface(scene.vertices * size + shift, scene.triangles, scene.material)
        landmarks = (skin[model.landmarks] - _PIVOT) @ head * size + shift
        points = measure(scene, replace(sensor, spikes=0.0) if clean else sensor, rng)
        # Depth cameras keep their own frame; laser scanners write y up and z towards themselves.
        return (points, landmarks) if setup.consumer else (points * _FLIP, landmarks * _FLIP)


_PIVOT = np.array([0, -30, 0], np.float32)
_FLIP = np.array([1, -1, -1], np.float32)


def _rotation(degrees: Floats) -> Floats:
    """Yaw, pitch and roll as a matrix that takes rows from the model's frame to the camera's."""
    return np.asarray(Rotation.from_euler("YXZ", degrees, degrees=True).as_matrix().T * _FLIP, np.float32)


@lru_cache(maxsize=64)
def _family(simulator: Simulator, index: int, kind: Literal["family", "crowd"]) -> tuple[Family, Floats]:
    rng = simulator._random(index, kind)
    family = crowd(rng) if kind == "crowd" else simulator.population.family(rng)
    return family, people.family_face(load_face_model(simulator.face_model), family, rng)


@lru_cache(maxsize=8)
def _person(simulator: Simulator, index: int) -> people.Person:
    population = simulator.population
    if index >= population.crowds_from and index % 4:
        family, mean = _family(simulator, (index - population.crowds_from) // CROWD_SPAN, "crowd")
    else:
        family, mean = _family(simulator, index // population.family_size, "family")
    return people.draw_person(
        load_face_model(simulator.face_model), family, mean, simulator._random(index, "person")
    )
