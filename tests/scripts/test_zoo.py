"""The zoo's small models, as their makers publish them, on real inputs."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import ROOT
from bench.zoo_checks import FLOAT32_TOLERANCE, error_of
from bench.zoo_models import MODELS


@pytest.mark.parametrize("name", ["silero-vad", "magika", "piper"])
def test_a_published_model_agrees_with_onnx_runtime(name, tmp_path):
    downloads = Path.home() / ".cache/hone/models"
    command = [
        sys.executable,
        "-m",
        "bench.zoo",
        name,
        "--rounds=2",
        "--models",
        downloads,
        "--work",
        tmp_path,
    ]
    table = subprocess.check_output(command, cwd=ROOT / "scripts", text=True)
    assert f"| {name} |" in table


def test_a_wrong_empty_or_misshapen_result_fails():
    right = np.ones((2, 50))
    for found, expected in (
        (right + 0.001, right),
        (right * np.nan, right),
        (right[:1], right),
        (right[:0], right[:0]),
    ):
        assert error_of(found, expected) > FLOAT32_TOLERANCE


def test_the_docs_give_each_command_line():
    listed = re.findall(
        r"^\| (\S+) \|[^|]*\| *(?:`(.*)`)? *\|$", (ROOT / "docs/zoo.md").read_text(), re.MULTILINE
    )
    assert dict(listed).items() >= {model.name: model.flags for model in MODELS}.items()
