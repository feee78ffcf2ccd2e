"""Normals and pictures of a triangle mesh in the face frame."""

import numpy as np

from facemetry.arrays import Floats, Ints, kernel
from facemetry.geometry.grid import HEIGHT, LEFT, TOP, WIDTH


@kernel
def vertex_normals(vertices: Floats, triangles: Ints) -> Floats:
    """(V, 3) unit normals, each the area-weighted mean of its triangles'."""
    normals = np.zeros((len(vertices), 3), np.float32)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            cross = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            cross -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, k] += cross
            normals[b, k] += cross
            normals[c, k] += cross
    for v in range(len(vertices)):
        length = np.sqrt(normals[v, 0] ** 2 + normals[v, 1] ** 2 + normals[v, 2] ** 2) + 1e-12
        for k in range(3):
            normals[v, k] /= length
    return normals


@kernel
def rasterise(vertices: Floats, triangles: Ints, values: Floats) -> Floats:
    """(C, HEIGHT, WIDTH) images of per-vertex `values` (V, C) seen from the front; NaN off the mesh."""
    images = np.empty((values.shape[1], HEIGHT, WIDTH), np.float32)
    images[:] = np.nan
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, bx, cx = vertices[a, 0] - LEFT, vertices[b, 0] - LEFT, vertices[c, 0] - LEFT
        ay, by, cy = TOP - vertices[a, 1], TOP - vertices[b, 1], TOP - vertices[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if not area < -1e-6:  # facing away, since rows run downwards
            continue
        for row in range(max(int(np.ceil(min(ay, by, cy))), 0), min(int(max(ay, by, cy)) + 1, HEIGHT)):
            for column in range(max(int(np.ceil(min(ax, bx, cx))), 0), min(int(max(ax, bx, cx)) + 1, WIDTH)):
                u = ((column - ax) * (cy - ay) - (cx - ax) * (row - ay)) / area
                v = ((bx - ax) * (row - ay) - (column - ax) * (by - ay)) / area
                if min(u, v, 1 - u - v) >= -1e-4:
                    for k in range(values.shape[1]):
                        images[k, row, column] = (
                            (1 - u - v) * values[a, k] + u * values[b, k] + v * values[c, k]
                        )
    return images
