"""--context and --last-position: a decoder whose session keeps its cache."""

import ctypes
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from bench.checkout import BIN, ROOT
from decoders import (
    HEADS,
    POSITIONS,
    VOCABULARY,
    WIDTH,
    Oracle,
    feed_for,
    ports,
    save_genai_decoder,
    save_merged_decoder,
    save_optimum_decoder,
)
from driver import (
    EMULATED_TARGETS,
    assert_close,
    build_and_load,
    files_in,
    hone,
    needs_arm64_counts,
    output_of,
    random,
    refusal,
    save_classifier,
    save_model,
)

FRAMES = "--dim=frames=9"
FORMS = {
    "genai": (save_genai_decoder, []),
    "window": (lambda: save_genai_decoder(window=5), []),
    "int4": (lambda: save_genai_decoder(bits=4), []),
    "int8": (lambda: save_genai_decoder(bits=8), []),
    "optimum": (save_optimum_decoder, []),
    "merged": (save_merged_decoder, [FRAMES]),
}


class Pair:
    """A session and ONNX Runtime, which take the same runs."""

    def __init__(self, library, batch=1, threads=0):
        self.names = [port["name"] for port in library["manifest"]["inputs"]]
        self.is_last = library["manifest"]["options"].get("last_position")
        self.session, self.oracle, self.batch = library["Session"](threads), Oracle(batch=batch), batch

    def feed(self, fresh, **options):
        return feed_for(self.names, self.oracle.positions, fresh, **{"batch": self.batch} | options)

    def run(self, *lengths, **changes):
        for fresh in lengths:
            feed = self.feed(fresh) | changes
            expected = self.oracle.run(feed)
            assert_close(self.session.run(feed), [expected[:, -1:] if self.is_last else expected])
            assert self.session.positions == self.oracle.positions

    def rewind(self, positions):
        self.session.rewind(positions)
        self.oracle.rewind(positions)


@pytest.mark.parametrize("last", [[], ["--last-position"]])
@pytest.mark.parametrize("form", FORMS)
def test_each_step_gives_onnx_runtimes_logits(form, last):
    save, flags = FORMS[form]
    library = build_and_load(save(), "--context=80", "--threads=2", *flags, *last)
    assert [port["name"] for port in library["manifest"]["outputs"]] == ["logits"]
    pair = Pair(library)
    pair.run(37, 1, 1, 3, 20, 1)
    pair.rewind(38)
    pair.run(1, 41)
    pair.rewind(0)
    pair.run(1, 1, 78)
    hone("check", "out", "model.onnx")


@pytest.mark.parametrize("form", ["genai", "optimum", "merged"])
def test_attention_is_one_kernel_and_no_tensor_is_square(form):
    save, flags = FORMS[form]
    graph = output_of(BIN / "hone", "show", save(), "--context=64", *flags, "--stage=optimized")
    assert "= attention" in graph
    assert "softmax" not in graph
    types = [line.split(" = ")[0] for line in graph.splitlines() if " = " in line]
    assert not [it for it in types if "freshx" in it and "max(" in it]


def test_a_prompt_and_a_token_have_their_own_kernels_and_one_copy_of_the_weights():
    model = save_genai_decoder(bits=4, level=4, vocabulary=1 << 17)
    flags = ["--context=64", "--last-position", "--threads=1"]
    shapes = [
        task["shape"] for task in hone("tasks", model, *flags) if task["kind"] in ("matmul", "attention")
    ]
    assert f"1x{WIDTH}x{1 << 17}" in shapes
    for size in ("fresh=1", "fresh=64"):
        assert sum(shape.endswith(size) or f"{size}," in shape for shape in shapes) == 4
    hone("build", model, *flags, "-o", "out")
    assert Path("out/libmodel.so").stat().st_size < Path(model).stat().st_size + 400_000
    hone("check", "out", model)


def test_no_alternative_would_store_tied_embeddings_twice():
    regions = hone("tasks", save_genai_decoder(bits=4), "--context=4096", "--regions")
    assert regions
    assert not [region for region in regions if "gather 1xfreshx32, compute" in json.dumps(region)]


@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize("is_copied", [False, True])
def test_float_embeddings_are_stored_once_and_in_16_bits_only_if_that_is_exact(is_exact, is_copied):
    model = onnx.load(save_genai_decoder(vocabulary=1 << 15))
    table = random(WIDTH, 1 << 15)
    table = (table.view(np.uint32) & 0xFFFF0000).view(np.float32)
    table[-1, -1] += 0 if is_exact else 1e-6
    weights = {"table": table, "rows": table.T} if is_copied else {"table": table}
    for name, value in weights.items():
        for old in [it for it in model.graph.initializer if it.name == name]:
            model.graph.initializer.remove(old)
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    if is_copied:
        model.graph.node.remove(next(node for node in model.graph.node if node.output == ["rows"]))
    onnx.save(model, "model.onnx")
    Pair(build_and_load("model.onnx", "--context=40")).run(30, 1)
    stored = table.nbytes // (2 if is_exact else 1)
    assert stored < Path("out/libmodel.so").stat().st_size < stored + 600_000


@pytest.mark.parametrize("form", ["genai", "optimum"])
def test_a_float16_cache_is_rounded_and_no_more(form):
    pair = Pair(build_and_load(FORMS[form][0](), "--context=60", "--cache-precision=fp16"))
    for fresh in (40, 1, 1):
        feed = pair.feed(fresh)
        expected = pair.oracle.run(feed)
        assert 1e-5 < np.linalg.norm(pair.session.run(feed)[0] - expected) / np.linalg.norm(expected) < 3e-3
    hone("check", "out", "model.onnx")


@pytest.mark.parametrize("bits", [None, 4])
def test_an_error_budget_quantises_a_decoder(bits):
    model = save_genai_decoder(bits, vocabulary=8192)
    ids = np.random.default_rng(0).integers(0, 8192, (24, 1, 20))
    np.savez("samples.npz", input_ids=ids, attention_mask=np.ones_like(ids))
    flags = ["--context=40", "--threads=1", "--max-error=3%"]
    job = hone("tune", model, *flags, "--calibration=samples.npz", "--trials=1", "-o", "tuned")
    assert job["output_error"] <= 0.03
    library = build_and_load(model, *flags)
    assert {it["precision"] for it in library["manifest"]["layers"]} <= {
        "fp32",
        "fp16_weights",
        "int8_groups",
    }
    pair = Pair(library)
    for fresh in (20, 1, 1):
        feed = pair.feed(fresh)
        expected = pair.oracle.run(feed)
        assert np.linalg.norm(pair.session.run(feed)[0] - expected) < 0.03 * np.linalg.norm(expected)

    np.savez("samples.npz", input_ids=ids, attention_mask=np.ones((24, 1, 21), np.int64))
    assert "total_length=21, which must be fresh" in refusal(
        "tune", model, *flags, "--calibration=samples.npz"
    )


def test_a_full_context_is_a_status_and_changes_nothing():
    for form in ("genai", "merged"):
        save, flags = FORMS[form]
        pair = Pair(build_and_load(save(), "--context=10", *flags, folder=form))
        pair.run(8)
        for fresh in (3, 11):
            with pytest.raises(ValueError, match="the context has no room"):
                pair.session.run(pair.feed(fresh))
        pair.run(1, 1)
        with pytest.raises(ValueError, match="the context has no room"):
            pair.session.run(pair.feed(1))
        pair.rewind(4)
        pair.run(6)


def test_a_run_that_fails_adds_no_positions():
    pair = Pair(build_and_load(save_genai_decoder(), "--context=20"))
    pair.run(4)
    for change, cause in [
        ({"input_ids": np.array([[1, VOCABULARY]])}, "an index is out of range"),
        ({"attention_mask": np.ones((1, 2), np.int64)}, "must cover the positions that the session holds"),
        ({"attention_mask": np.array([[0, 1, 1, 1, 1, 1]])}, "a length"),
    ]:
        with pytest.raises(ValueError, match=cause):
            pair.session.run(pair.feed(2) | change)
    for positions in (-1, 5):
        with pytest.raises(ValueError, match="bad input"):
            pair.session.rewind(positions)
    pair.run(2, 1)


def test_a_batch_may_be_padded_and_keeps_its_size_while_positions_are_held():
    pair = Pair(build_and_load(save_optimum_decoder(), "--context=60", "--dim=batch=1..3"), batch=3)
    mask = np.ones((3, 60), np.int64)
    mask[1, :35] = mask[2, 2] = 0
    pair.run(40, attention_mask=mask[:, :40])
    with pytest.raises(ValueError, match="may change only while it holds none"):
        pair.session.run(pair.feed(1, batch=2))
    pair.run(1, attention_mask=mask[:, :41])


def test_the_encoders_keys_and_values_are_computed_once():
    pair = Pair(build_and_load(save_merged_decoder(), "--context=20", "--dim=frames=1..12"))
    pair.run(3)
    pair.run(1, 2, encoder_hidden_states=np.full((1, 9, WIDTH), np.nan, np.float32))
    with pytest.raises(ValueError, match="may change only while it holds none"):
        pair.session.run(pair.feed(1, frames=12))
    pair.rewind(0)
    pair.run(2, 1, encoder_hidden_states=feed_for(pair.names, 0, 1, frames=12)["encoder_hidden_states"])


def test_sessions_have_their_own_caches():
    library = build_and_load(save_genai_decoder(), "--context=30", "--threads=2")
    first, second = Pair(library, threads=1), Pair(library, threads=3)
    for lengths in [(5, 9), (1, 1), (2, 1)]:
        first.run(lengths[0])
        second.run(lengths[1])


def test_a_long_context_builds_and_takes_memory_only_as_it_fills():
    hone("build", save_genai_decoder(), "--context=262144", "--last-position", "-o", "out")
    library = ctypes.CDLL(Path("out/libmodel.so").resolve())

    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    before, session = resident_bytes(), ctypes.c_void_p()
    assert library.model_create(1, ctypes.byref(session)) == 0
    arrays = [np.zeros((1, 4), np.int64), np.ones((1, 4), np.int64), np.empty(VOCABULARY, np.float32)]
    inputs, outputs = (
        (ctypes.c_void_p * 2)(*(it.ctypes.data for it in part)) for part in (arrays[:2], arrays[2:])
    )
    assert library.model_run(session, inputs, outputs, (ctypes.c_int64 * 2)(4, 4)) == 0
    assert resident_bytes() - before < 64 << 20
    library.model_destroy(session)


@pytest.mark.parametrize("form", ["int4", "merged"])
def test_tuning_gives_a_right_library_that_the_log_rebuilds(form):
    save, flags = FORMS[form]
    flags = [*flags, "--context=48", "--threads=2"]
    job = hone("tune", save(), *flags, "--trials=60", "-o", "tuned")
    # A run that is refused, as a second prompt would be, takes a few nanoseconds.
    assert min(job["default_cost"], job["tuned_cost"]) > 2000
    assert hone("db", "sql", "SELECT DISTINCT status FROM trial_log") == [{"status": "ok"}]
    Pair(build_and_load("model.onnx", *flags)).run(30, 1, 1, 5)
    assert files_in("tuned") == files_in("out")


def test_bench_reports_tokens_a_second():
    hone("build", save_merged_decoder(), "--context=40", FRAMES, "-o", "out")
    for flags in ([], ["--held=30", "--dim=fresh=2", "--profile"]):
        result = hone("bench", "out", "--time=0.01s", *flags)
        assert result["prompt_tokens_per_second"] == pytest.approx(
            (2 if flags else 40) * 1e9 / result["median"]
        )
        assert result["generation_tokens_per_second"] == pytest.approx(
            1e9 / result["generation_cost_per_token"]
        )
    assert "no room" in refusal("bench", "out", "--held=39", "--dim=fresh=2")
    hone("build", save_genai_decoder(), f"--context={POSITIONS + 20}", "-o", "long")
    assert "an index is out of range" in refusal("bench", "long")


def test_a_float16_cache_of_multi_head_attention_grows_in_place():
    past, present = (it.replace("float[", "float16[") for it in ports(1, HEADS))
    model = save_model(
        f"""(int64[batch, fresh] input_ids, {past}) => (float[] logits, {present}) {{
            x = Gather(table, input_ids)
            y, "present.0.key", "present.0.value" = com.microsoft.MultiHeadAttention<num_heads = {HEADS},
                unidirectional = 1>(x, x, x, "", "", "", "past_key_values.0.key", "past_key_values.0.value")
            logits = Cast<to = 1>(y) }}""",
        {"table": random(VOCABULARY, WIDTH).astype(np.float16)},
    )
    hone("build", model, "--context=20", "-o", "out")
    hone("check", "out", model)


@pytest.mark.parametrize("target", [*EMULATED_TARGETS, "aarch64-linux+dotprod", "aarch64-linux+i8mm"])
def test_other_targets_keep_their_caches(target):
    hone(
        "build", save_genai_decoder(bits=4), "--context=12", f"--target={target}", "--threads=2", "-o", "out"
    )
    hone("check", "out", "model.onnx", "--emulate")
    hone(
        "build",
        save_merged_decoder(),
        "--context=12",
        FRAMES,
        f"--target={target}",
        "--threads=2",
        "-o",
        "merged",
    )
    hone("check", "merged", "model.onnx", "--emulate")


@needs_arm64_counts
def test_a_token_costs_in_step_with_the_positions_in_use():
    def cost(context, held):
        flags = [f"--context={context}", "--target=aarch64-linux+dotprod", "--threads=1"]
        hone("build", save_genai_decoder(bits=4, level=4), *flags, "-o", "out")
        return hone("bench", "out", "--emulate", f"--held={held}", "--dim=fresh=1")["median"]

    short = cost(80, 4)
    assert cost(4000, 4) == pytest.approx(short, rel=0.02)
    assert 1.1 * short < cost(80, 70) < 3 * short


def test_the_c_example_generates_the_greedy_tokens():
    hone("build", save_genai_decoder(), "--context=16", "--last-position", "--name=model", "-o", "out")
    subprocess.check_call(["cc", ROOT / "examples/generate.c", "-Iout", "out/libmodel.a", "-o", "generate"])
    oracle, tokens, expected = Oracle(), [5, 17, 3], []
    while oracle.positions + len(tokens) <= 16:
        mask = np.ones((1, oracle.positions + len(tokens)), np.int64)
        tokens = [int(oracle.run({"input_ids": np.array([tokens]), "attention_mask": mask})[0, -1].argmax())]
        expected += tokens
    assert list(map(int, output_of("./generate", len(expected), 5, 17, 3).split())) == expected


def test_the_manifest_names_the_context():
    hone("build", save_genai_decoder(), "--context=16", "--dim=fresh=1..8", "-o", "out")
    manifest = json.loads(Path("out/model.json").read_text())
    assert manifest["context"] == {"positions": 16, "new": "fresh", "total": "total_length"}
    assert [(dim["name"], dim["max"]) for dim in manifest["dims"]] == [("fresh", 8), ("total_length", 16)]


@pytest.mark.parametrize(
    ("save", "flags", "cause"),
    [
        (save_classifier, ["--context=8"], "the model has no cache"),
        (save_genai_decoder, ["--last-position"], "--last-position goes with --context"),
        (save_genai_decoder, ["--context=300000"], "--context takes a number from 2 to 262144"),
        (save_genai_decoder, ["--context=8", "--dim=fresh=1..9"], "its sizes go from 1 to at most that"),
        (save_genai_decoder, ["--context=8", "--dim=total_length=4"], "--context binds the dimension"),
        (
            save_genai_decoder,
            ["--context=8", "--constant=past_key_values.0.key=0"],
            "is a cache of --context",
        ),
        (save_merged_decoder, ["--context=8"], "--dim frames="),
        (save_optimum_decoder, ["--context=100000"], "limit a run's new positions with --dim"),
        (save_merged_decoder, ["--context=8", FRAMES, "--cache-precision=fp16"], "such as a branch"),
        (save_genai_decoder, ["--context=8", "--cache-precision=int8"], "--cache-precision takes fp16"),
        (
            lambda: save_optimum_decoder('Concat<axis = 2>(k, "past_key_values.0.key")'),
            ["--context=8"],
            "output 'present.0.key' is not its input with the new positions appended",
        ),
    ],
)
def test_what_does_not_suit_is_refused_with_its_cause(save, flags, cause):
    assert cause in refusal("build", save(), *flags, "-o", "out")


def test_show_prints_the_cache_in_the_type_that_is_built():
    flags = (save_genai_decoder(), "--context", 16, "--stage", "optimized")
    assert "float16[" not in hone("show", *flags)["text"].replace("bfloat16", "")
    assert "float16[" in hone("show", *flags, "--cache-precision", "fp16")["text"].replace("bfloat16", "")


def test_any_input_that_covers_all_positions_is_checked():
    model = save_model(
        """(float[1, sequence_length, 4] inputs_embeds, float[1, total_sequence_length, 4] bias,
            float[1, past, 4] past_0) => (float y, float[1, total_sequence_length, 4] present_0) {
            present_0 = Concat<axis = 1>(past_0, inputs_embeds)
            s = Add(present_0, bias)  y = ReduceSum<keepdims = 0>(s) }"""
    )
    session = build_and_load(model, "--context", 2048)["Session"]()
    ones = np.ones((1, 1501, 4), np.float32)
    assert session.run(ones[:, 1:], ones[:, 1:]) == [8 * 1500]
    with pytest.raises(ValueError, match="positions"):
        session.run(ones[:, :1], ones[:, :1])
    assert session.run(ones[:, :1], ones) == [8 * 1501]
