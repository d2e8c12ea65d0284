"""Models that import, and files that must not."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

from bench.checkout import ROOT
from driver import assert_close, assert_right, hone, random, refusal, run_library, save_classifier, save_model
from onnx_schemas import schema_lines

EXTERNAL = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 100}
DYNAMIC = "(float[batch, length, 8] x, float[batch, length, 8] z) => (float[] y) { y = Add(x, z) }"


@pytest.mark.parametrize("layout", ["NN", "NT", "TN", "TT"])
def test_gemm_is_one_matmul_in_each_layout(layout):
    a, b = (
        random(*((20, 9) if layout[0] == "T" else (9, 20))),
        random(*((33, 20) if layout[1] == "T" else (20, 33))),
    )
    flags = f"transA = {int(layout[0] == 'T')}, transB = {int(layout[1] == 'T')}"
    inputs = f"(float{list(a.shape)} a, float{list(b.shape)} b)"
    text = f"{inputs} => (float[9, 33] y) {{ y = Gemm<{flags}>(a, b, c) }}"
    (task,) = hone("tasks", save_model(text, {"c": random(33)}))
    assert (task["kind"], task["layout"], task["flop"]) == ("matmul", layout, 9 * 33 * (2 * 20 + 1))
    assert {"a", "b", "vector_axis"} <= task["knobs"].keys()
    hone("build", "model.onnx", "-o", "out")
    assert_right({"a": a, "b": b})


def test_shapes_that_a_model_computes_are_known_when_it_is_built():
    save_model(
        """(float[batch, length, 12] x) => (float[batch, 3, length, 4] y) {
            shape = Shape(x)
            outer = Slice(shape, zero, two)
            split = Concat<axis = 0>(outer, heads)
            parts = Reshape(x, split)
            y = Transpose<perm = [0, 2, 1, 3]>(parts)
        }""",
        {"zero": [0], "two": [2], "heads": [3, -1]},
    )
    hone("build", "model.onnx", "-o", "out", "--dim", "batch=2", "--dim", "length=5")
    assert_right({"x": random(2, 5, 12)})


def test_unbound_dimensions_come_with_flags_that_work():
    flags = refusal("tasks", save_model(DYNAMIC)).splitlines()[-1].split()[3:]
    assert flags == ["--dim", "batch=1", "--dim", "length=1"]
    assert hone("tasks", "model.onnx", *flags)
    error = refusal("tasks", save_model("(float[?, 3] x) => (float[?, 3] y) { y = Relu(x) }"))
    assert error.endswith("hone tune model.onnx --shape x=1,3")
    assert hone("tasks", "model.onnx", "--shape", "x=1,3")


def test_a_shape_binds_the_names_in_it():
    hone("build", save_model(DYNAMIC), "-o", "out", "--shape", "x=2x5x8")
    assert_right({"x": random(2, 5, 8), "z": random(2, 5, 8, seed=1)})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--dim", "bacth=1"], "they have batch and length"),
        (["--dim", "batch=-1"], "cannot read --dim"),
        (["--dim", "batch"], "cannot read --dim"),
        (["--dim", "batch=1", "--dim", "batch=2"], "two values"),
        (["--shape", "w=1x1x8"], "the model has x and z"),
        (["--shape", "x=1x1x9"], "conflicts"),
        (["--shape", "x=1x8"], "conflicts"),
        (["--shape", "x=1x1x8", "--dim", "batch=2"], "conflicts"),
    ],
)
def test_wrong_sizes_are_refused(flags, words):
    assert words in refusal("tasks", save_model(DYNAMIC), *flags)


@pytest.mark.parametrize("command", ["tasks", "tune"])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda _: b"", "empty"),
        (lambda whole: whole[: len(whole) // 2], "truncated"),
        (lambda _: b"just some text\n", "not an ONNX model"),
        (lambda _: b"PK\x03\x04checkpoint", "PyTorch checkpoint"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
    ],
)
def test_a_file_that_is_no_model_says_what_it_is(command, spoil, words):
    path = Path(save_classifier())
    path.write_bytes(spoil(path.read_bytes()))
    error = refusal(command, path)
    assert words in error
    assert "model.onnx" in error
    assert not Path("hone.db").exists()


def test_a_missing_file_and_a_folder_are_named():
    assert "No such file" in refusal("tasks", "absent.onnx")
    assert "directory" in refusal("tasks", ".")


def test_external_weights_are_read_and_their_faults_named():
    Path("models").mkdir()
    model = save_classifier(path="models/model.onnx", **EXTERNAL)
    hone("tune", model, "--trials", 1, "-o", "out")
    assert_right({"image": random(1, 3, 32, 32)}, model=model)
    weights = Path("models/weights.data")
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "weights.data is truncated" in refusal("tasks", model)
    weights.unlink()
    assert "weights.data is missing" in refusal("tasks", model)


@pytest.mark.parametrize(
    "location", ["../weights.data", "{}/weights.data", "inner/../../weights.data", "link"]
)
def test_weights_outside_the_models_folder_are_refused(location):
    model = onnx.load(save_classifier(**EXTERNAL), load_external_data=False)
    Path("models/inner").mkdir(parents=True)
    Path("models/link").symlink_to("../weights.data")
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = location.format(Path.cwd())
    Path("models/model.onnx").write_bytes(model.SerializeToString())
    assert "outside the model's folder" in refusal("tasks", "models/model.onnx")


@pytest.mark.parametrize("command", ["tasks", "tune"])
def test_all_unsupported_operators_are_listed_with_their_nodes(command):
    text = "(float[4] x) => (int64[] y) { a = Frob(x)  b = my.Fancy(a)  c = Frob(b)  y = StringSplit(c) }"
    error = refusal(command, save_model(text))
    for line in ("StringSplit, in 'y'", "Frob, in 'a' and 'c'", "my.Fancy, in 'b'"):
        assert line in error


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("a = Add(x, b)  b = Relu(a)  y = Relu(b)", "in a cycle"),
        ("y = Add(x, ghost)", "node 'y' (Add): nothing gives 'ghost' a value"),
        ("y = Relu(x)  y = Neg(x)", "already has a value"),
        ("y = MatMul(x, x)", "node 'y' (MatMul): cannot multiply"),
        ("y = Expand(x, huge)", "node 'y' (Expand)"),
        ("i = Constant<value_int = 9>()  y = Gather(x, i)", "node 'y' (Gather): its index 9"),
        ("y = Softmax<axis = 1.5>(x)", "attribute axis has the wrong type"),
        ("y = Softmax<axis = 0, axis = 1>(x)", "node 'y' has two attributes named axis"),
        (
            "y = ReduceSum<axes = [1]>(x)",
            "node 'y' (ReduceSum): its attribute axes belongs to opsets 7 to 12",
        ),
    ],
)
def test_a_broken_graph_names_its_node(nodes, words):
    save_model(f"(float[2, 3] x) => (float[] y) {{ {nodes} }}", {"huge": np.array([1 << 40, 1 << 40, 1, 1])})
    assert words in refusal("tasks", "model.onnx")


@pytest.mark.parametrize(
    ("declared", "words"),
    [("int64[2]", "declared as int64"), ("float[3]", "shape [3]"), ("seq(float[2])", "is not a tensor")],
)
def test_an_output_must_be_as_it_is_declared(declared, words):
    assert words in refusal("tasks", save_model(f"(float[2] x) => ({declared} y) {{ y = Relu(x) }}"))


def test_the_schemas_are_onnxs():
    lines = (ROOT / "compiler/import/onnx/schemas.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == list(schema_lines(hone("operators")))


def test_a_function_is_read_with_its_own_opset_and_attributes():
    text = """<ir_version: 10, opset_import: ["": 18, "f": 1]>
        g (float[2, 3] x) => (float[2, 1] y) { y = f.Rows<along = [1]>(x) }
        <domain: "f", opset_import: ["": 17]>
        Rows<along>(v) => (w) { w = ReduceMean<axes: ints = @along>(v) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    hone("build", "model.onnx", "-o", "out")
    assert_close(run_library({"x": random(2, 3)}), [random(2, 3).mean(1, keepdims=True)])


def test_without_winograd_an_infinity_reaches_only_its_windows():
    text = "(float[1, 16, 12, 12] x) => (float[] y) { y = Conv(x, w) }"
    save_model(text, {"w": random(16, 16, 3, 3)})
    assert "algorithm" in hone("tasks", "model.onnx")[1]["knobs"]
    hone("tune", "model.onnx", "-o", "out", "--no-winograd", "--trials", 3)
    x = random(1, 16, 12, 12)
    x[0, 3, 5, 5] = np.inf
    assert_right({"x": x})


def test_a_loops_own_input_may_share_its_name_with_the_loops_result():
    model = save_model(
        """(float[3] x) => (float[3] y) {
            y = Loop<body = step (int64 turn, bool on, float[3] y) => (bool goes, float[3] twice) {
                goes = Identity(on)  twice = Add(y, y) }>(turns, , x) }""",
        {"turns": np.int64(3)},
    )
    hone("build", model, "-o", "out")
    assert_close(run_library({"x": random(3)}), [8 * random(3)])


def test_a_sequences_parts_must_add_up_to_the_whole():
    model = save_model(
        "(float[5] x) => (float[] y) { s = SplitToSequence(x, parts)  y = ConcatFromSequence<axis = 0>(s) }",
        {"parts": [1, 1]},
    )
    assert "cannot split float32[5] along axis 0" in refusal("tasks", model)
