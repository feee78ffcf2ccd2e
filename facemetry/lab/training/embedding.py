"""Learning the embedding's projections: linear discriminants of surface differences, patch by patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import svds
from scipy.spatial.distance import cdist

from facemetry.arrays import Floats
from facemetry.experts.base import Template
from facemetry.experts.embedding import (
    COARSE_BYTES,
    PATCH_BYTES,
    PATCHES,
    VIEWS,
    Patch,
    Projections,
    differences,
)
from facemetry.geometry.generic import GenericFace

_NUISANCE_MODES = 16
_PAIR_DIMENSIONS = 40
_MOST_COMPONENTS = 320
_NOISY_MM = 0.3


@dataclass(frozen=True)
class Surface:
    template: Template  # from `sample_surface`
    expressive: bool
    occluded: bool
    noise_mm: float


def learn_projections(people: Sequence[Sequence[Surface]], generic: GenericFace, seed: int) -> Projections:
    """Each person is their clean neutral scan, then their others."""
    pairs = [(scans[0], other) for scans in people for other in scans[1:]]
    first, second = ([pair[side].template for pair in pairs] for side in (0, 1))
    raw = _heights(first) - _heights(second)
    plain = np.array([not other.occluded for _, other in pairs])
    _, sizes, directions = svds(raw[plain].clip(-6, 6), k=min(_NUISANCE_MODES, plain.sum() - 1), rng=seed)
    nuisance = np.ascontiguousarray(directions.T * sizes / np.sqrt(plain.sum()), np.float32)
    filled = np.concatenate(
        [
            differences(first[i : i + 64], second[i : i + 64], nuisance, generic)[0]
            for i in range(0, len(pairs), 64)
        ]
    )
    expressive = np.array([other.expressive for _, other in pairs])
    noisy = np.array([max(a.noise_mm, b.noise_mm) > _NOISY_MM for a, b in pairs])
    chosen = {
        "clean": plain & ~expressive & ~noisy,
        "expressive": plain & expressive,
        "noisy": noisy & ~expressive,
    }

    floor = _unforeseen(generic)
    anything = _covariance(filled, generic)
    within = [
        (_covariance(filled[chosen[view]], generic) if chosen[view].sum() > 20 else anything) + floor
        for view in VIEWS
    ]
    searching = _covariance(raw.clip(-6, 6), generic) + floor
    references = _heights([scans[0].template for scans in people])
    # Real people differ in ways that no training set shows, so every smooth shape counts a little.
    between = _covariance(references - references.mean(axis=0), generic) + 4 * floor

    patches = []
    for x, y, half_width, half_height in PATCHES:
        inside = np.flatnonzero(
            np.hypot(*((generic.vertices[:, :2] - (x, y)) / (half_width, half_height)).T) < 1
        )
        block = np.ix_(inside, inside)
        basis = _components(between[block])
        views = [_discriminants(between[block], view[block], basis, _PAIR_DIMENSIONS) for view in within]
        search = _discriminants(between[block], searching[block], basis, PATCH_BYTES)
        patches.append(Patch(inside, search, np.column_stack(views)))
    return Projections(
        nuisance, _discriminants(between, searching, _components(between), COARSE_BYTES), tuple(patches)
    )


def _heights(templates: Sequence[Template]) -> Floats:
    return np.stack([template["heights"] for template in templates]).astype(np.float32)


def _covariance(rows: Floats, generic: GenericFace) -> Floats:
    """(V, V) about zero, of `rows` (n, V) and their mirror images."""
    mirror = cdist(generic.vertices[:, :2] * (-1, 1), generic.vertices[:, :2]).argmin(axis=1)
    covariance = rows.T @ rows / len(rows)
    return np.asarray(covariance + covariance[np.ix_(mirror, mirror)], np.float64) / 2


def _unforeseen(generic: GenericFace) -> Floats:
    """(V, V) mm²: ripples and warps of every length, as other scanners and other days will bring."""
    squared = cdist(generic.vertices[:, :2], generic.vertices[:, :2], "sqeuclidean")
    scales = ((0.05, 1.0), (0.05, 4.0), (0.08, 10.0), (0.15, 25.0))
    return np.asarray(sum(size**2 * np.exp(-squared / (2 * length**2)) for size, length in scales))


def _components(covariance: Floats) -> Floats:
    count = len(covariance)
    return np.asarray(eigh(covariance, subset_by_index=(max(count - _MOST_COMPONENTS, 0), count - 1))[1])


def _discriminants(between: Floats, within: Floats, basis: Floats, count: int) -> Floats:
    """(n, count) directions in `basis` that best tell people apart, scaled as in a Gaussian likelihood ratio."""
    ratios, directions = eigh(basis.T @ between @ basis, basis.T @ within @ basis)
    ratios, directions = ratios[::-1][:count], directions[:, ::-1][:, :count]
    return np.ascontiguousarray(basis @ directions * np.sqrt(ratios / (1 + ratios)), np.float32)
