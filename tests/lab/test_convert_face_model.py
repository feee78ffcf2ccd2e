import subprocess
import sys
from pathlib import Path

import numpy as np

SCRIPT = Path(__file__).parents[2] / "scripts/convert_face_model.py"


def test_upstream_files_become_the_arrays_that_the_model_was_trained_from(test_data, tmp_path):
    upstream, output = test_data / "face-model/upstream-sample", tmp_path / "model.npz"
    subprocess.run([sys.executable, SCRIPT, upstream, output], check=True, capture_output=True)

    with np.load(output) as ours, np.load(test_data / "face-model/ict_facekit.npz") as whole:
        assert list(ours["expression_names"]) == ["jawOpen"]
        jaw = list(whole["expression_names"]).index("jawOpen")
        np.testing.assert_array_equal(ours["triangles"], whole["triangles"])
        np.testing.assert_array_equal(ours["landmarks68"], whole["landmarks68"])
        np.testing.assert_allclose(ours["mean"], whole["mean"], atol=1e-4)
        np.testing.assert_allclose(ours["identity"][0], whole["identity"][0], rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(ours["expression"][0], whole["expression"][jaw], rtol=1e-3, atol=1e-4)
