import subprocess

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from bench import catalog
from bench.checkout import ROOT
from bench.make_models import ensure_model
from bench.reference import compute_reference

MATMULS = catalog.select(["matmuls"])


@pytest.mark.parametrize("model", MATMULS, ids=lambda model: model.name)
def test_a_matmul_is_what_its_name_says_and_one_kernel_for_the_peer(tmp_path, model):
    _, size, layout = model.name.split("-")
    *batch, m, n, k = map(int, size.split("x"))
    path = ensure_model(model, tmp_path)
    reference = compute_reference(path, {})
    a, b = (x.mT if flag == "t" else x for x, flag in zip(reference.inputs.values(), layout, strict=True))
    assert (a.shape, b.shape) == ((*batch, m, k), (*batch, k, n))
    np.testing.assert_allclose(reference.outputs[0], a.astype(np.float64) @ b, atol=1e-3)

    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    ort.InferenceSession(path, options)
    assert len(onnx.load(options.optimized_model_filepath).graph.node) == 1


def test_the_offline_model_runs(tmp_path):
    path = tmp_path / "small.onnx"
    subprocess.run([ROOT / "scripts/lib/small-model", path], check=True)
    (output,) = compute_reference(path, {}).outputs
    assert output.shape == (1, 10)
    assert 0.1 < output.std() < 10
