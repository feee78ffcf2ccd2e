from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes
from scipy.spatial import KDTree

from facemetry.errors import InvalidRequest
from facemetry.lab.simulation import POPULATIONS, Simulator
from facemetry.lab.simulation.degradations import degrade
from facemetry.lab.simulation.face_model import FACE, load_face_model
from facemetry.lab.simulation.fields import image_field
from facemetry.lab.simulation.occluders import OCCLUDERS, occluder
from facemetry.lab.simulation.people import draw_person, family_face
from facemetry.lab.simulation.sensors import Sensor, measure
from facemetry.lab.simulation.surface import Surface, render, sheet

CENTRE = np.array([0, 0, 1000])
PERFECT = Sensor(spacing=0.8, noise=0.0, distance=1000, dropouts=0)


def ball(step_degrees=4):
    """Of radius 60 mm; its edges are about as long as those on a cheek."""
    around, up = np.radians(np.mgrid[-120:121:step_degrees, -88:89:step_degrees])
    return sheet(60 * np.sin(around) * np.cos(up), 60 * np.sin(up), 1000 - 60 * np.cos(around) * np.cos(up))


def rms(offsets):
    return np.sqrt(np.square(offsets).sum(axis=-1).mean())


def test_a_coarse_mesh_is_seen_as_the_smooth_surface_through_it():
    points = measure(ball(), replace(PERFECT, steepest=60), np.random.default_rng(0))
    errors = np.linalg.norm(points - CENTRE, axis=1) - 60
    assert len(points) > 10_000
    assert np.abs(errors).max() < 0.015  # flat triangles would sag by 0.07 mm


def test_nothing_is_seen_beyond_the_steepest_angle():
    points = measure(ball(), PERFECT, np.random.default_rng(0))
    cosines = np.sum((CENTRE - points) / 60 * points, axis=1) / np.linalg.norm(points, axis=1)
    assert 71 < np.degrees(np.arccos(cosines.min())) < 74.5


@pytest.mark.parametrize("sigma", [0, 0.6, 1.5, 4])
def test_noise_has_the_stated_rms_whatever_its_correlation(sigma):
    assert image_field((400, 400), sigma, np.random.default_rng(0)).std() == pytest.approx(1, abs=0.06)


def test_degradations_are_the_papers():
    x, y = np.mgrid[-100:100:0.8, -100:100:0.8]
    points = np.stack([x.ravel(), y.ravel(), np.zeros(x.size)], axis=1)
    rng = np.random.default_rng(1)

    noisy = degrade(points, "noise-0.4", rng)
    assert np.array_equal(noisy[:, :2], points[:, :2])
    assert noisy[:, 2].std() == pytest.approx(0.4, rel=0.02)
    assert len(degrade(points, "decimation-8", rng)) == len(points) // 8
    holed = degrade(points, "holes-2", rng)
    assert (len(points) - len(holed)) * 0.8**2 == pytest.approx(2 * np.pi * 10**2, rel=0.02)


def test_a_scan_depends_on_its_key_alone(shifted):
    first = shifted.scan(3, "occluded", 1).points
    others = [shifted.scan(*key).points for key in [(4, "occluded", 1), (3, "occluded", 2), (3, "hand", 1)]]
    assert np.array_equal(shifted.scan(3, "occluded", 1).points, first)
    assert not any(np.array_equal(other, first) for other in others)


def test_laser_scans_are_full_size_and_landmarks_lie_on_them(shifted):
    records = [shifted.scan(person, "expression") for person in range(8)]
    gaps = np.array([KDTree(record.points).query(record.landmarks)[0] for record in records])
    assert 60_000 < np.mean([len(record.points) for record in records]) < 80_000
    assert gaps[:, 0].max() < 1
    assert np.median(gaps) < 0.7


def test_yaw_turns_the_eyes_by_thirty_degrees(shifted):
    across = np.array([np.subtract(*shifted.scan(person, "yaw30").landmarks[[8, 5]]) for person in range(12)])
    assert np.abs(np.degrees(np.arctan2(across[:, 2], across[:, 0]))).mean() == pytest.approx(30, abs=5)


def test_the_shifted_population_is_offset_and_narrow(face_model):
    model, rng = load_face_model(face_model), np.random.default_rng(0)
    family = POPULATIONS["shifted"].family(rng)
    mean = family_face(model, family, rng)
    people = np.array([draw_person(model, family, mean, rng).vertices[FACE] for _ in range(120)])
    assert rms((mean - model.mean)[FACE]) == pytest.approx(3, abs=0.01)
    assert rms(people - mean[FACE]) / model.spread == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize("name", OCCLUDERS)
def test_an_occluder_hides_about_a_fifth_of_the_face(face_model, name):
    model = load_face_model(face_model)
    head = Surface(model.mean, model.triangles, np.zeros((len(model.mean), 2), np.float32))

    def depth(surface):
        vertices = (surface.vertices * [1, -1, -1] + [0, 0, 5000]).astype(np.float32)
        return render(replace(surface, vertices=vertices), 4900, (240, 200))[0]

    face = depth(replace(head, triangles=model.triangles[model.triangles.max(axis=1) < FACE.stop]))
    face[binary_fill_holes(np.isfinite(face)) & np.isinf(face)] = 5000  # the eyes are holes in the skin
    for seed in range(4):
        thing = occluder(name, head, model.mean[model.landmarks], 0.2, np.random.default_rng(seed))
        assert 0.14 < (depth(thing) < face)[np.isfinite(face)].mean() < 0.27


def test_wrong_names_and_files_are_refused_with_the_cause(tmp_path):
    (tmp_path / "model.npz").write_text("not an archive")
    with pytest.raises(InvalidRequest, match="choose from training, shifted"):
        Simulator(tmp_path / "model.npz", "martians")
    with pytest.raises(InvalidRequest, match="No condition 'upside-down'"):
        Simulator(tmp_path / "model.npz", "shifted").scan(0, "upside-down")
    with pytest.raises(InvalidRequest, match="is not a face model"):
        Simulator(tmp_path / "model.npz", "shifted").scan(0, "neutral")
