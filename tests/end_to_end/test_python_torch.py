"""A torch.nn.Module in the place of a model's file."""

import os
import subprocess

import pytest

from driver import IS_SANITIZED

PROGRAM = """
import hone
import torch
from torch import nn

torch.manual_seed(0)
norm = nn.BatchNorm2d(8)
nn.init.normal_(norm.running_mean)
network = nn.Sequential(nn.Conv2d(3, 8, 3), norm, nn.Dropout(), nn.ReLU(), nn.AdaptiveAvgPool2d(1)).train()
example = torch.randn(1, 3, 16, 16)
session = hone.InferenceSession(network, example_inputs=example)
job = hone.tune(network, "out", example_inputs=example, trials=4, threads=1)
assert all(part.training for part in network.modules())

network.eval()
for own, images in ((hone.load(job.output), example), (session, torch.randn(3, 3, 20, 12))):
    [found] = own.run(None, {"input": images})
    torch.testing.assert_close(torch.tensor(found), network(images))
"""


@pytest.mark.skipif(IS_SANITIZED, reason="the user's Python is not instrumented")
def test_a_module_runs_as_in_evaluation_at_any_size_and_keeps_its_mode(users_paths):
    assert subprocess.run(["python", "-c", PROGRAM], env=os.environ | users_paths).returncode == 0
