"""One synthetic face, saved in every way, is identified as the same person."""

import gzip
from functools import cache

import numpy as np
import pytest
from scipy.interpolate import griddata
from scipy.spatial import KDTree

from facemetry import pipeline
from facemetry.errors import LowQuality, NoFace
from facemetry.gallery import Gallery
from facemetry.lab.samples import sample_scan
from facemetry.scans import read_scan
from tests.scans import saving
from tests.support.faces import shipped_model

PERSON = 3
ROWS, COLUMNS = np.mgrid[:240, :220]
FOCAL = 450.0
RAYS = np.stack([(COLUMNS - 109.5) / FOCAL, (ROWS - 119.5) / FOCAL, np.ones(ROWS.shape)], axis=-1)
CAMERA = saving.camera(ROWS, FOCAL)
TURN_OVER = np.array([1, -1, -1])  # between a camera's frame and y up


@cache
def depth_of(person):
    """A second sitting as a camera sees it, in mm, with 0 beside the face."""
    points = sample_scan(shipped_model(), person, 1).points * TURN_OVER
    seen_at, pixels = points[:, :2] / points[:, 2:], RAYS[..., :2]
    near = KDTree(seen_at).query(pixels, distance_upper_bound=1.5 / FOCAL)[0] < np.inf
    return np.where(near, griddata(seen_at, points[:, 2], pixels, fill_value=0), 0)


def mesh_of(person):
    depth = depth_of(person)
    valid = depth.ravel() > 0
    triangles = saving.grid_triangles(*depth.shape)[:, ::-1]
    points = (RAYS * depth[..., None]).reshape(-1, 3) * TURN_OVER
    return points[valid], (np.cumsum(valid) - 1)[triangles[valid[triangles].all(axis=1)]]


@pytest.fixture(scope="module")
def gallery(model):
    gallery = Gallery(model)
    for person in range(8):
        gallery.enrol(str(person), pipeline.capture(sample_scan(model, person), model))
    return gallery


def identify(gallery, data, **options):
    return pipeline.identify(pipeline.capture(read_scan(data, **options), gallery.model), gallery)


@pytest.mark.parametrize("name", saving.FORMATS)
def test_every_format(gallery, name):
    assert identify(gallery, saving.FORMATS[name](*mesh_of(PERSON))).subject_id == str(PERSON)


@pytest.mark.parametrize("name", saving.DEPTH_FORMATS)
def test_every_depth_format_with_a_wall_behind(gallery, name):
    depth = np.where(depth_of(PERSON) > 0, depth_of(PERSON), 1400 + COLUMNS)
    data = gzip.compress(saving.DEPTH_FORMATS[name](depth))
    assert identify(gallery, data, intrinsics=CAMERA).subject_id == str(PERSON)


def with_missing(marker):
    return lambda points, _: saving.xyz(np.insert(points, np.arange(0, len(points), 2), marker, axis=0))


def in_a_room(points, _):
    walls = np.random.default_rng(0).uniform(-1, 1, (60_000, 3))
    walls /= np.abs(walls).max(axis=1, keepdims=True)
    return saving.npy(np.vstack([points, walls[walls[:, 2] < 0] * (1800, 1300, 2500)]))


def closed_head(points, triangles):
    """An ellipsoid behind the face, larger than it and just as dense."""
    up, around = np.meshgrid(
        np.linspace(-1.57, 1.57, 160), np.linspace(1.4, 2 * np.pi - 1.4, 160), indexing="ij"
    )
    skull = np.stack([np.cos(up) * np.sin(around), np.sin(up), np.cos(up) * np.cos(around)], axis=-1)
    centre = [*points.mean(axis=0)[:2], np.percentile(points[:, 2], 2) - 15]
    skull = skull.reshape(-1, 3) * (78, 110, 100) + centre
    back = saving.grid_triangles(160, 160) + len(points)
    return saving.ply_binary(np.vstack([points, skull]), np.vstack([triangles, back]))


def split_at_seams(points, triangles):
    """Stripes of triangles take their vertices from a second copy."""
    other = (points[triangles[:, 0], 0] // 15 % 2).astype(int)[:, None] * len(points)
    used, triangles = np.unique(triangles + other, return_inverse=True)
    return saving.obj(np.vstack([points, points])[used], triangles.reshape(-1, 3))


def quads_with_negative_indices(points, triangles):
    whole = (triangles[:-1, 2] == triangles[1:, 2]) & (triangles[:-1, 0] == triangles[1:, 1])
    quads = np.column_stack([triangles[1:, 0], triangles[:-1]])[whole] - len(points)
    faces = saving.lines("usemtl skin\r\nf %d/1 %d/1 %d/1 %d/1\r\n", quads)
    return b"mtllib gone.mtl\r\nvt 0 0\r\n" + saving.lines("v %.3f %.3f %.3f\r\n", points) + faces


WAYS = {
    "NaN": with_missing(np.nan),
    "inf": with_missing(np.inf),
    "zeros": with_missing(0),
    "far origin": lambda points, _: saving.xyz(points + np.array([665e6, 5648e6, 240e3])),
    "far origin in metres": lambda points, _: saving.lines("%.6f %.6f %.6f\n", points / 1000 + 5648000),
    "room": in_a_room,
    "z up": lambda points, triangles: saving.stl_binary(points[:, [0, 2, 1]] * (1, -1, 1), triangles),
    "y down, z away": lambda points, _: saving.pcd(points * TURN_OVER / 1000, encoding="binary"),
    "inches": lambda points, triangles: saving.ply_binary(points / 25.4, triangles),
    "inverted winding": lambda points, triangles: saving.ply_binary(points, triangles[:, ::-1]),
    "closed head": closed_head,
    "seams": split_at_seams,
    "quads": quads_with_negative_indices,
    "points-only OBJ": lambda points, triangles: saving.obj(points, triangles[:0]),
    "European spreadsheet": lambda points, _: (
        "Scan für José\r\nX;Y;Z;R\r\n".encode("cp1252")
        + saving.lines("%.2f;%.2f;%.2f;255\r\n", points).replace(b".", b",")
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_ordinary_way_of_saving(gallery, way):
    assert identify(gallery, WAYS[way](*mesh_of(PERSON))).subject_id == str(PERSON)


def test_a_scan_in_no_real_unit_asks_for_its_scale(gallery):
    data = saving.npy(mesh_of(PERSON)[0] / 180)
    with pytest.raises(NoFace, match="scale"):
        identify(gallery, data)
    assert identify(gallery, data, scale=180).subject_id == str(PERSON)


def two_faces(behind_mm):
    other = mesh_of(5)[0] + (260, 0, -behind_mm)
    return saving.npy(np.vstack([mesh_of(PERSON)[0], other]))


def test_the_clearly_nearest_of_two_faces_is_used_but_not_enrolled(gallery):
    found = identify(gallery, two_faces(500))
    assert (found.subject_id, found.quality.faces) == (str(PERSON), 2)
    with pytest.raises(LowQuality):
        pipeline.check_enrolment(
            pipeline.capture(read_scan(two_faces(500)), gallery.model), gallery, str(PERSON)
        )


def test_two_faces_side_by_side_are_inconclusive(gallery):
    assert identify(gallery, two_faces(0)).decision == "inconclusive"
