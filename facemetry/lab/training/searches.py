"""Searches among held-out people, from which the fusions and the decision are learned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Bools, Floats
from facemetry.experts.base import Expert
from facemetry.experts.embedding import Embedding
from facemetry.fusion.confidence import Confidence
from facemetry.fusion.fitness import faults
from facemetry.geometry.generic import GenericFace
from facemetry.index import VectorIndex
from facemetry.lab.parallel import run_all
from facemetry.lab.training.cohort import Person, usable_faces
from facemetry.matching import compare, make_templates
from facemetry.sample import Templates


@dataclass(frozen=True)
class Shot:
    templates: Templates
    enrollable: bool


@dataclass(frozen=True)
class Search:
    """A probe against its shortlist of other people and, last, its own person if enrolled by another scan."""

    probe: Templates
    references: list[Templates]
    measures: dict[str, Floats]
    genuine: Bools


def shots(
    generic: GenericFace, experts: Mapping[str, Expert], confidence: Confidence, person: Person
) -> list[Shot]:
    return [
        Shot(
            make_templates(face, experts, confidence(face, generic)), not faults(face.quality, enrolling=True)
        )
        for _, face in usable_faces(generic, person)
    ]


def run_searches(people: Sequence[Sequence[Shot]], experts: Mapping[str, Expert], seed: int) -> list[Search]:
    """Every scan searches two galleries: everyone's clean neutral scan, and any other fit to enrol."""
    rng = np.random.default_rng(seed)
    clean = [scans[0] for scans in people]
    varied = [
        rng.permutation(np.array([s for s in scans[1:] if s.enrollable] or scans[:1]))[0] for scans in people
    ]
    tasks = []
    for enrolled in (clean, varied):
        index = VectorIndex()
        vectors = b"".join(shot.templates[Embedding.name]["vector"].tobytes() for shot in enrolled)
        index.add(range(len(people)), [str(person) for person in range(len(people))], vectors)
        for person, scans in enumerate(people):
            for probe in scans:
                keys = [key for key, _ in index.shortlist(probe.templates, without=str(person))]
                keys += [person] if probe is not enrolled[person] else []
                tasks.append(
                    (probe.templates, [enrolled[key].templates for key in keys], np.equal(keys, person))
                )
    # Templates are too large to send to other processes pair by pair.
    return list(
        run_all(
            lambda task: Search(*task[:2], compare(*task[:2], experts), task[2]), tasks, 1, "Comparing pairs"
        )
    )
