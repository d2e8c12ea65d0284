"""Compares hone's decoders with ONNX Runtime, on real text and a real recording."""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.decoder_engines import Decoder, HoneDecoder, OracleDecoder
from bench.decoder_models import FILES
from bench.errors import BenchError, UsageError, progress
from bench.packages import install
from bench.tensors import TOLERANCE, Tensor, relative_error
from bench.tuning import LIBRARY_NAME, call_hone

CONTEXT = 256
GENERATED = 64
PROMPT = (
    "The family of Dashwood had long been settled in Sussex. Their estate was large, and their residence was"
    " at Norland Park, in the centre of their property, where, for many generations, they had lived in so"
    " respectable a manner as to engage the general good opinion of"
)
WHISPER_PROMPT = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>")
# The divergence is over so many passages. Half of each is a prompt and half is single tokens, which have
# kernels of their own.
PASSAGES = 16
PASSAGE_TOKENS = 128


@dataclass(frozen=True)
class Verdict:
    passed: bool
    detail: str


@dataclass(frozen=True)
class Greedy:
    error: float  # The worst position's largest difference, over its largest logit.
    # Each engine's choices. Both are fed the oracle's, so ours are its own text as far as the two agree.
    ours: list[int]
    theirs: list[int]


def follow_greedily(ours: Decoder, oracle: Decoder, prompt: Sequence[int], end: int | None = None) -> Greedy:
    """Through the prompt, and then GENERATED tokens or as far as `end`."""
    error, tokens = 0.0, prompt
    our_choices: list[int] = []
    their_choices: list[int] = []
    while len(their_choices) <= GENERATED and end not in their_choices:
        ours.feed(tokens)
        oracle.feed(tokens)
        found, expected = ours.logits(), oracle.logits()
        error = max(error, relative_error(list(found), list(expected)))
        our_choices.append(int(found[-1].argmax()))
        their_choices.append(int(expected[-1].argmax()))
        tokens = their_choices[-1:]
    return Greedy(error, our_choices, their_choices)


def judge_greedy(greedy: Greedy, decode: Callable[[list[int]], str]) -> Verdict:
    same = greedy.ours == greedy.theirs
    detail = f"error {greedy.error:.1e} in {len(greedy.theirs)} runs; "
    if same:
        detail += f"the same text: {decode(greedy.ours)!r}"
    else:
        detail += f"hone chose {decode(greedy.ours)!r}, and ONNX Runtime {decode(greedy.theirs)!r}"
    return Verdict(same and greedy.error <= TOLERANCE, detail)


def divergences(exact: Tensor, found: Tensor) -> Tensor:
    """For each row of logits, the KL divergence of `found` from `exact`, in nats."""

    def log_softmax(logits: Tensor) -> Tensor:
        shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))

    expected = log_softmax(exact)
    return np.asarray((np.exp(expected) * (expected - log_softmax(found))).sum(axis=-1))


def judge_divergences(ours: Sequence[float], theirs: Sequence[float]) -> Verdict:
    """From each passage's mean. The standard error shows whether a difference is more than chance."""
    excess = np.subtract(ours, theirs)
    scatter = excess.std(ddof=1) / np.sqrt(len(excess))
    detail = f"mean KL divergence {np.mean(ours):.5f}, and ONNX Runtime's {np.mean(theirs):.5f}"
    return Verdict(bool(excess.mean() <= 0), f"{detail}: {excess.mean():+.5f}, standard error {scatter:.5f}")


def _tokenizer(folder: Path) -> Any:
    install("export")
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def _build(model: Path, args: argparse.Namespace, *flags: str) -> Path:
    library: Path = (args.work / "decoders" / "accuracy" / model.parent.name / model.stem).absolute()
    library.mkdir(parents=True, exist_ok=True)
    call_hone(
        [args.hone, "build", model, *flags, "--threads", "1", "--name", LIBRARY_NAME, "-o", library], library
    )
    return library


def _text(files: str, args: argparse.Namespace) -> Verdict:
    folder = FILES[files].ensure(args.models)
    model, tokenizer = folder / "model.onnx", _tokenizer(folder)
    ours = HoneDecoder(_build(model, args, f"--context={CONTEXT}"), 1)
    greedy = follow_greedily(ours, OracleDecoder(model), tokenizer.encode(PROMPT).ids)
    return judge_greedy(greedy, tokenizer.decode)


def _transcript(files: str, args: argparse.Namespace) -> Verdict:
    """Each engine's decoder listens to that engine's encoder."""
    from bench.engines import HoneLibrary
    from bench.reference import open_oracle
    from bench.zoo_inputs import speech_spectrum

    def shape_flag(name: str, tensor: Tensor) -> str:
        return f"--shape={name}={'x'.join(map(str, tensor.shape))}"

    folder = FILES[files].ensure(args.models)
    encoder, decoder = folder / "encoder_model.onnx", folder / "decoder_model_merged.onnx"
    spectrum = np.ascontiguousarray(speech_spectrum(args.models)[0]["input_features"])
    inputs, states = {"input_features": spectrum}, "encoder_hidden_states"
    our_encoder = HoneLibrary(_build(encoder, args, shape_flag("input_features", spectrum)), inputs, 1)
    our_encoder.run()
    heard = our_encoder.outputs[0]

    library = _build(decoder, args, f"--context={CONTEXT}", shape_flag(states, heard))
    ours = HoneDecoder(library, 1, {states: heard})
    oracle = OracleDecoder(decoder, {states: open_oracle(encoder).run(None, inputs)[0]})
    tokenizer = _tokenizer(folder)
    prompt = [tokenizer.token_to_id(token) for token in WHISPER_PROMPT]
    end = json.loads((folder / "config.json").read_text())["eos_token_id"]
    return judge_greedy(follow_greedily(ours, oracle, prompt, end), tokenizer.decode)


def _every_positions_logits(engine: Decoder, tokens: Sequence[int], prompt: int) -> Tensor:
    engine.rewind(0)
    rows = []
    for run in (tokens[:prompt], *([token] for token in tokens[prompt:])):
        engine.feed(run)
        rows.append(engine.logits())
    return np.concatenate(rows)


def _divergence(files: str, args: argparse.Namespace) -> Verdict:
    from bench.real_samples import review_sentences

    folder = FILES[files].ensure(args.models)
    model = folder / "model.onnx"
    library = _build(model, args, f"--context={CONTEXT}")
    engines: list[Decoder] = [HoneDecoder(library, 1), OracleDecoder(model)]
    float32 = OracleDecoder(FILES["smollm2-genai-fp32"].ensure(args.models) / "model.onnx")
    tokens = _tokenizer(folder).encode(" ".join(review_sentences(args.models)[:1000])).ids

    means: tuple[list[float], list[float]] = ([], [])
    for start in range(0, PASSAGES * PASSAGE_TOKENS, PASSAGE_TOKENS):
        passage = tokens[start : start + PASSAGE_TOKENS]
        exact = _every_positions_logits(float32, passage, PASSAGE_TOKENS)
        for engine, own in zip(engines, means, strict=True):
            found = _every_positions_logits(engine, passage, PASSAGE_TOKENS // 2)
            own.append(float(divergences(exact, found).mean()))
    return judge_divergences(*means)


# A case has the name of its files.
CASES = {
    "smollm2-genai-fp32": _text,
    "smollm2-optimum": _text,
    "gpt2-optimum": _text,
    "whisper-tiny-optimum": _transcript,
    "smollm2-genai-int4": _divergence,
    "smollm2-genai-int8": _divergence,
    "smollm2-genai-int8-tied": _divergence,
}


def accuracy(args: argparse.Namespace) -> int:
    if unknown := [name for name in args.names if name not in CASES]:
        raise UsageError(f"no case is named {unknown[0]}; there are {' '.join(CASES)}")
    failed = []
    for name in args.names or CASES:
        try:
            verdict = CASES[name](name, args)
        except BenchError as error:
            verdict = Verdict(False, str(error))
        print(f"{name}: {'ok' if verdict.passed else 'FAILED'}: {verdict.detail}", flush=True)
        if not verdict.passed:
            failed.append(name)
    if failed:
        progress(f"error: failed: {' '.join(failed)}")
    return 1 if failed else 0
