import pytest

from facemetry.lab.simulation import Simulator


@pytest.fixture(scope="session")
def face_model(test_data):
    return test_data / "face-model/ict_facekit.npz"


@pytest.fixture(scope="session")
def shifted(face_model):
    return Simulator(face_model, "shifted")
