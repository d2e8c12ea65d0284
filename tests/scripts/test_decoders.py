"""The decoder benchmark's judgements and the chat example's use of its cache, with no model."""

import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from bench.checkout import ROOT
from bench.decoder_accuracy import GENERATED, divergences, follow_greedily, judge_divergences, judge_greedy
from bench.decoder_bandwidth import BYTES
from bench.decoder_sources import Files
from bench.decoder_speed import GENAI, HONE, MEMORY, Race, Workload, check_agreement, describe
from bench.errors import BenchError

Chat = runpy.run_path(str(ROOT / "examples/chat.py"))["Chat"]


class Counter:
    """Favours each token's successor. `fault` is added to one position's logit for token 0."""

    def __init__(self, position=None, fault=0.0):
        self.position, self.fault = position, fault
        self.held, self.runs = [], []

    def feed(self, tokens):
        self.held += tokens
        self.runs.append(len(tokens))

    def rewind(self, positions):
        del self.held[positions:]

    def logits(self):
        rows = np.eye(100, dtype=np.float32)[np.add(self.held, 1)]
        if self.position is not None and self.position < len(rows):
            rows[self.position, 0] += self.fault
        return rows[-self.runs[-1] :]


@pytest.mark.parametrize(
    ("position", "fault", "passes"),
    [(0, 1e-5, True), (0, 1e-3, False), (2 + GENERATED, 1e-3, False), (9, np.nan, False)],
)
def test_every_position_of_the_prompt_and_every_step_is_compared(position, fault, passes):
    assert judge_greedy(follow_greedily(Counter(position, fault), Counter(), [1, 2, 3]), str).passed == passes


def test_a_transcript_stops_at_its_end_and_shows_both_texts_if_they_differ():
    verdict = judge_greedy(follow_greedily(Counter(1, 2.0), Counter(), [1], end=4), str)
    assert not verdict.passed
    assert "hone chose '[2, 0, 4]', and ONNX Runtime '[2, 3, 4]'" in verdict.detail


def test_the_divergence_is_from_the_exact_model_and_ignores_a_shift():
    exact, found = np.log([[0.5, 0.5], [0.9, 0.1]]), np.log([[0.25, 0.75], [0.9, 0.1]]) + 1000
    assert divergences(exact, found) == pytest.approx([0.5 * np.log(4 / 3), 0], abs=1e-9)
    assert judge_divergences([1, 2], [1, 2.1]).passed
    assert not judge_divergences([1, 2.1], [1, 2]).passed
    assert not judge_divergences([1, np.nan], [1, 2]).passed


def test_each_round_generates_from_the_same_depth():
    workload, engine = Workload(300), Counter()
    tokens = workload.tokens()
    workload.prompt(engine, tokens)
    for _ in range(2):
        workload.generate(engine, tokens)
        assert engine.held == tokens
    assert engine.runs == [128, 128, 44] + [1] * 128


def test_an_engine_that_computes_something_else_is_not_timed():
    right, noise = np.random.default_rng(0).standard_normal((2, 1, 1000))
    check_agreement({GENAI: right, HONE: right + 0.3 * noise})
    for wrong in (noise, right * np.nan):
        with pytest.raises(BenchError, match="hone"):
            check_agreement({GENAI: right, HONE: wrong})


def test_the_lead_is_over_the_best_peer_at_each_thing():
    prompt = {HONE: [0.1, 0.2], "a": [0.2, 0.4], "b": [0.3, 0.6]}
    generation = {HONE: [1.0, 1.0], "a": [4.0, 4.0], "b": [0.5, 0.5], MEMORY: [0.25, 0.25]}
    peaks = {HONE: 10.0, "a": 30.0, "b": 20.0}
    *_, best, _, bandwidth = describe(Race(prompt, generation), peaks, BYTES // 32)
    assert best.endswith("| 426.7 | 2.00x | 128.0 | 0.50x | 20 |")
    assert "50% of that" in bandwidth
    assert "| hone |  |  | 64.0 |  | 10 |" in describe(Race({}, generation), peaks, 1)


def test_no_peer_is_loaded_before_it_is_weighed():
    script = "import sys, bench.decoder_benchmark; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "scripts", text=True).split()
    assert not {"onnx", "onnxruntime", "onnxruntime_genai", "openvino", "torch"} & set(loaded)


def test_files_appear_whole_or_not_at_all(tmp_path):
    def write(folder, _):
        (folder / "model.onnx").touch()
        if not outcomes.pop():
            raise BenchError("the exporter failed")

    outcomes = [True, False]
    files = Files("tiny", SimpleNamespace(write=write))
    with pytest.raises(BenchError):
        files.ensure(tmp_path)
    assert not list((tmp_path / "decoders").iterdir())
    for _ in range(2):
        assert (files.ensure(tmp_path) / "model.onnx").exists()


class Bytes:
    """A tokenizer with a token for each byte."""

    eos_token_id = ord(".")

    def apply_chat_template(self, messages, **_):
        return "".join(it["content"] + {"user": "?", "assistant": "."}[it["role"]] for it in messages)

    def encode(self, text, **_):
        return list(text.encode())

    def decode(self, tokens):
        return bytes(tokens).decode(errors="replace")


class Parrot(Counter):
    """A session that gives one answer to every question, and refuses what a library would."""

    def __init__(self, answer, context):
        super().__init__()
        self.answer, self.context = answer.encode(), context

    def run(self, tokens, mask, positions):
        assert positions.tolist() == [list(range(len(self.held), mask.size))]
        assert mask.size == len(self.held) + tokens.size <= self.context
        self.feed(tokens[0].tolist())
        return [np.eye(256)[None, [self.answer[self.held[::-1].index(ord("?"))]]]]


def chat_with(session):
    inputs = [{"name": name, "dtype": "int64"} for name in ("input_ids", "attention_mask", "position_ids")]
    manifest = {"inputs": inputs, "context": {"positions": session.context}}
    return Chat(SimpleNamespace(Session=lambda _: session, manifest=manifest), Bytes(), 1, 100)


def test_a_chat_runs_each_token_once_and_streams_whole_characters():
    session = Parrot("né.", 100)
    chat = chat_with(session)
    assert [list(chat.reply(text)) for text in ("a", "b")] == [["n", "", "é"]] * 2
    assert bytes(session.held).decode() == "a?né.b?né"
    assert sum(session.runs) == len(session.held)


def test_a_chat_forgets_its_oldest_turns_when_the_context_is_full():
    session = Parrot("yes.", 16)
    chat = chat_with(session)
    assert ["".join(chat.reply(text)) for text in "abcd"] == ["yes"] * 4
    assert bytes(session.held) == b"c?yes.d?yes"
    with pytest.raises(ValueError, match="does not fit"):
        next(chat.reply("x" * 16))
    assert "".join(chat.reply("x" * 14)) == "ye"
    assert "".join(chat.reply("e")) == "yes"
