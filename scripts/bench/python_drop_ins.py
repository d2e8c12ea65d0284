"""Other projects' own Python, with hone's session in the place of ONNX Runtime's and nothing else changed."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime

import hone
from bench.checkout import ROOT
from bench.errors import BenchError
from bench.packages import install
from bench.real_samples import opencv_example
from bench.zoo_inputs import recording

SCORE_TOLERANCE = 1e-3

# What must be equal, and numbers that must be close.
Results = tuple[list[Any], list[float]]


def _read_pictures(folder: Path) -> Results:
    from rapidocr import RapidOCR

    reader = RapidOCR(params={"Global.log_level": "error"})
    exact, scores = [], []
    for name in ("imageTextN.png", "imageTextR.png", "licenseplate_motion.jpg", "box.png"):
        found = reader(opencv_example(folder, name))
        if found.txts:
            exact += list(zip(found.txts, found.boxes.tolist(), strict=True))
            scores += found.scores
    return exact, scores


def _identify_files(folder: Path) -> Results:
    del folder
    from magika import Magika

    files = [
        file for name in ("cli", "cmake", "deploy", "docs", "proto") for file in (ROOT / name).glob("*.*")
    ]
    found = Magika().identify_paths(sorted(files))
    return [one.output.label for one in found], [one.score for one in found]


def _find_speech(folder: Path) -> Results:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    sound = torch.from_numpy(np.pad(np.tile(np.pad(recording(folder), (0, 20_000)), 2), (8_000, 0)))
    exact, scores = [], []
    for rate, samples in ((16_000, sound), (8_000, sound[::2])):
        exact += get_speech_timestamps(samples, model, sampling_rate=rate)
        scores += model.audio_forward(samples[None], rate).flatten().tolist()
    return exact, scores


@contextlib.contextmanager
def _with_hone() -> Iterator[list[hone.InferenceSession]]:
    """Also where a module has already imported the class by its name."""
    sessions: list[hone.InferenceSession] = []

    class Counted(hone.InferenceSession):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            sessions.append(self)

    theirs = onnxruntime.InferenceSession
    with contextlib.ExitStack() as stack:
        for module in list(sys.modules.values()):
            if getattr(module, "__dict__", {}).get("InferenceSession") is theirs:
                stack.enter_context(mock.patch.object(module, "InferenceSession", Counted))
        yield sessions


def _timed(use: Callable[[Path], Results], folder: Path) -> tuple[Results, float]:
    start = time.perf_counter()
    return use(folder), time.perf_counter() - start


def compare(folder: Path) -> None:
    install("export")
    install("drop_ins")
    print("| Project | Equal results | Scores differ by | Compilations | First, s | Cached | ONNX Runtime |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, use in (
        ("Magika", _identify_files),
        ("Silero VAD", _find_speech),
        ("RapidOCR", _read_pictures),
    ):
        use(folder)  # It imports and downloads.
        (expected, expected_scores), theirs = _timed(use, folder)
        with _with_hone() as sessions:
            (found, scores), first = _timed(use, folder)
            _, cached = _timed(use, folder)
        if not sessions or not expected or found != expected:
            raise BenchError(f"{name}: {len(sessions)} sessions of hone gave {found}, and not {expected}")
        difference = np.abs(np.subtract(scores, expected_scores)).max()
        count = sum(session.compilations for session in sessions)
        seconds = f"{first:.1f} | {cached:.2f} | {theirs:.2f}"
        print(f"| {name} | {len(found)} | {difference:.0e} | {count} | {seconds} |", flush=True)
        if not difference <= SCORE_TOLERANCE:
            raise BenchError(f"{name}: a score differs by more than {SCORE_TOLERANCE}")


def check_torch() -> None:
    """A trained ResNet-18 and MiniLM as modules, against PyTorch's own results."""
    install("export")
    import timm
    import torch
    import transformers

    def require_close(name: str, found: Any, expected: Any) -> None:
        error = np.abs(found - expected.detach().numpy()).max() / expected.abs().max().item()
        print(f"{name}: {error:.1e} of the largest", flush=True)
        if not error <= 1e-4:
            raise BenchError(f"{name} differs from PyTorch")

    torch.manual_seed(0)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).train()
    session = hone.InferenceSession(network, example_inputs=torch.randn(1, 3, 224, 224))
    job = hone.tune(network, "out", example_inputs=torch.randn(1, 3, 224, 224), trials=20, threads=1)
    if not network.training or job.output is None:
        raise BenchError("exporting changed the module's mode")
    network.eval()
    for own, shape in (
        (hone.load(job.output), (1, 3, 224, 224)),
        (session, (1, 3, 224, 224)),
        (session, (3, 3, 160, 192)),
    ):
        images = torch.randn(shape)
        require_close(f"ResNet-18 at {shape}", own.run(None, {"x": images})[0], network(images))

    repository = "sentence-transformers/all-MiniLM-L6-v2"
    encoder = transformers.AutoModel.from_pretrained(repository)
    tokenize = transformers.AutoTokenizer.from_pretrained(repository)
    batches = [
        ["One short sentence."],
        ["Two sentences follow here.", "This one is a little longer than that."],
    ]
    feeds = [tokenize(texts, padding=True, return_tensors="pt") for texts in batches]
    session = hone.InferenceSession(encoder, example_inputs=feeds[0])
    for feed in feeds:
        require_close(
            f"MiniLM at {tuple(feed.input_ids.shape)}", session.run(None, feed)[0], encoder(**feed)[0]
        )
