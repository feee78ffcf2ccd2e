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
    AS_MEASURED,
    COARSE_BYTES,
    NEUTRAL,
    PATCH_BYTES,
    PATCHES,
    Patch,
    Projections,
    differences,
)
from facemetry.geometry.generic import GenericFace

_NUISANCE_MODES = 12
_FEWEST_PAIRS = 20
_MOST_COMPONENTS = 320
_NOISY_MM = 0.33


@dataclass(frozen=True)
class Surface:
    template: Template  # from `sample_surface`
    expressive: bool
    occluded: bool
    noise_mm: float


def learn_projections(people: Sequence[Sequence[Surface]], generic: GenericFace, seed: int) -> Projections:
    """Each person is their clean neutral scan, then their others."""
    pairs = [(scans[0], other) for scans in people for other in scans[1:]]
    resting = [pair for pair in pairs if not pair[1].expressive]
    acting = [pair for pair in pairs if pair[1].expressive]
    floor = _unforeseen(generic)
    layers = [
        _variation(chosen if len(chosen) > _FEWEST_PAIRS else pairs, layer, generic, seed)
        for layer, chosen in ((AS_MEASURED, resting), (NEUTRAL, acting))
    ]
    raw = _heights([a for a, _ in pairs], NEUTRAL) - _heights([b for _, b in pairs], NEUTRAL)
    searching = _covariance(raw.clip(-6, 6), generic) + floor
    references = _heights([scans[0] for scans in people], AS_MEASURED)
    # Real people differ in ways that no training set shows, so every smooth shape counts a little.
    between = _covariance(references - references.mean(axis=0), generic) + 4 * floor

    patches = []
    for x, y, half_width, half_height in PATCHES:
        inside = np.flatnonzero(
            np.hypot(*((generic.vertices[:, :2] - (x, y)) / (half_width, half_height)).T) < 1
        )
        block = np.ix_(inside, inside)
        basis = _components(between[block])
        dimensions = int(np.clip(len(inside) // 8, 28, 80))
        views = [
            np.column_stack(
                [
                    _discriminants(between[block], level[block] + floor[block], basis, dimensions)
                    for level in layer
                ]
            )
            for _, layer in layers
        ]
        search = _discriminants(between[block], searching[block], basis, PATCH_BYTES)
        patches.append(Patch(inside, search, np.stack(views)))
    coarse = _discriminants(between, searching, _components(between), COARSE_BYTES)
    return Projections(np.stack([nuisance for nuisance, _ in layers]), coarse, tuple(patches))


def _variation(
    pairs: Sequence[tuple[Surface, Surface]], layer: int, generic: GenericFace, seed: int
) -> tuple[Floats, list[Floats]]:
    """How two scans of one person differ: the main modes (V, K), and (V, V) through little and much noise."""
    first, second = zip(*pairs, strict=True)
    plain = np.array([not other.occluded for other in second])
    raw = (_heights(first, layer) - _heights(second, layer)).clip(-6, 6) * plain[:, None]
    _, sizes, directions = svds(raw, k=_NUISANCE_MODES, rng=seed)
    nuisance = np.ascontiguousarray(directions.T * sizes / np.sqrt(len(pairs)), np.float32)
    ours, theirs = ([surface.template for surface in side] for side in (first, second))
    batches = [np.s_[start : start + 64] for start in range(0, len(pairs), 64)]
    filled = np.concatenate([differences(ours[b], theirs[b], layer, nuisance, generic)[0] for b in batches])
    noisy = np.array([max(a.noise_mm, b.noise_mm) > _NOISY_MM for a, b in pairs])
    levels = (
        filled[chosen] if chosen.sum() > _FEWEST_PAIRS else filled for chosen in (plain & ~noisy, noisy)
    )
    return nuisance, [_covariance(rows, generic) for rows in levels]


def _heights(surfaces: Sequence[Surface], layer: int) -> Floats:
    return np.stack([surface.template["heights"][layer] for surface in surfaces]).astype(np.float32)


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
    """(n, count) directions in `basis` that best tell people apart, scaled as in a likelihood ratio."""
    ratios, directions = eigh(basis.T @ between @ basis, basis.T @ within @ basis)
    ratios, directions = ratios[::-1][:count], directions[:, ::-1][:, :count]
    return np.ascontiguousarray(basis @ directions * np.sqrt(ratios / (1 + ratios)), np.float32)
