"""Triangle meshes with a material, and the z-buffer that looks at them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facemetry.arrays import Bools, Floats, Ints, kernel


@dataclass(frozen=True)
class Surface:
    vertices: Floats  # (V, 3) float32, mm
    triangles: Ints  # (T, 3) int32
    material: Floats  # (V, 2) float32, 0 to 1: how hairy, and how dark to a sensor


def join(surfaces: Sequence[Surface]) -> Surface:
    starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)]).tolist()
    return Surface(
        np.concatenate([surface.vertices for surface in surfaces]),
        np.concatenate([surface.triangles + start for surface, start in zip(surfaces, starts, strict=False)]),
        np.concatenate([surface.material for surface in surfaces]),
    )


def sheet(
    x: Floats,
    y: Floats,
    z: Floats,
    keep: Bools | None = None,
    hairy: Floats | float = 0.0,
    dark: Floats | float = 0.0,
) -> Surface:
    """The mesh through (rows, columns) grids of coordinates, where `keep` holds."""
    keep = np.ones(x.shape, bool) if keep is None else keep
    index = np.cumsum(keep, dtype=np.int32).reshape(keep.shape) - 1
    whole = keep[:-1, :-1] & keep[1:, :-1] & keep[1:, 1:] & keep[:-1, 1:]
    a, b, c, d = index[:-1, :-1][whole], index[1:, :-1][whole], index[1:, 1:][whole], index[:-1, 1:][whole]
    columns = [np.broadcast_to(values, keep.shape)[keep] for values in (x, y, z, hairy, dark)]
    return Surface(
        np.stack(columns[:3], axis=1, dtype=np.float32),
        np.stack([a, b, c, a, c, d], axis=1).reshape(-1, 3),
        np.stack(columns[3:], axis=1, dtype=np.float32),
    )


@kernel
def vertex_normals(vertices: Floats, triangles: Ints) -> Floats:
    normals = np.zeros_like(vertices)
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        for axis, i, j in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            area = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            area -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, axis] += area
            normals[b, axis] += area
            normals[c, axis] += area
    for v in range(len(normals)):
        length = np.sqrt(normals[v, 0] ** 2 + normals[v, 1] ** 2 + normals[v, 2] ** 2) + np.float32(1e-12)
        for axis in range(3):
            normals[v, axis] /= length
    return normals


def render(surface: Surface, focal: float, shape: tuple[int, ...]) -> Floats:
    """(4, rows, columns) from a pinhole at the origin that looks along +z, with y down the image.

    The planes are depth (infinite where nothing is), the cosine between surface and ray, and the material.
    """
    image = np.zeros((4, *shape), np.float32)
    image[0] = np.inf
    vertices = surface.vertices
    pixels = vertices[:, :2] * (np.float32(focal) / vertices[:, 2:])
    pixels += np.array([shape[1] - 1, shape[0] - 1], np.float32) / 2
    normals = vertex_normals(vertices, surface.triangles)
    facing = -np.einsum("ij,ij->i", normals, vertices) / np.sqrt(np.einsum("ij,ij->i", vertices, vertices))
    _rasterise(vertices, pixels, normals, facing, surface.material, surface.triangles, image)
    return image


@kernel
def _bulge(vertices: Floats, normals: Floats, a: int, b: int) -> float:
    """Four times the height, over an edge's middle, of the arc that meets the normals at its ends."""
    total = 0.0
    for axis in range(3):
        total += (vertices[b, axis] - vertices[a, axis]) * (normals[b, axis] - normals[a, axis])
    return 0.5 * total


@kernel
def _rasterise(
    vertices: Floats,
    pixels: Floats,
    normals: Floats,
    facing: Floats,
    material: Floats,
    triangles: Ints,
    image: Floats,
) -> None:
    """Each triangle is drawn as a quadratic patch, so that skin shows no facets."""
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay, bx, by = pixels[a, 0], pixels[a, 1], pixels[b, 0], pixels[b, 1]
        cx, cy = pixels[c, 0], pixels[c, 1]
        left, right = max(int(np.ceil(min(ax, bx, cx))), 0), min(int(max(ax, bx, cx)) + 1, image.shape[2])
        top, bottom = max(int(np.ceil(min(ay, by, cy))), 0), min(int(max(ay, by, cy)) + 1, image.shape[1])
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if left >= right or top >= bottom or abs(area) < 1e-6:
            continue
        nearest = min(vertices[a, 2], vertices[b, 2], vertices[c, 2]) - 1
        ab, bc = _bulge(vertices, normals, a, b), _bulge(vertices, normals, b, c)
        ca = _bulge(vertices, normals, c, a)
        for row in range(top, bottom):
            for column in range(left, right):
                if image[0, row, column] < nearest:
                    continue
                v = ((column - ax) * (cy - ay) - (row - ay) * (cx - ax)) / area
                w = ((bx - ax) * (row - ay) - (by - ay) * (column - ax)) / area
                u = 1 - v - w
                if min(u, v, w) < -1e-4:
                    continue
                depth = 1 / (u / vertices[a, 2] + v / vertices[b, 2] + w / vertices[c, 2])
                cosine = u * facing[a] + v * facing[b] + w * facing[c]
                depth -= (u * v * ab + v * w * bc + w * u * ca) * cosine / max(cosine * cosine, 0.06)
                if depth < image[0, row, column]:
                    image[0, row, column] = depth
                    image[1, row, column] = abs(cosine)
                    for k in range(2):
                        image[2 + k, row, column] = (
                            u * material[a, k] + v * material[b, k] + w * material[c, k]
                        )
