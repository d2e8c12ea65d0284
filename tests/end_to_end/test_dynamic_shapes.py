"""The arithmetic that exporters do on dynamic extents, checked at every size in range."""

import ctypes
import itertools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from driver import (
    assert_close,
    assert_right,
    build_and_load,
    expected_outputs,
    hone,
    needs_hexagon,
    random,
    refusal,
    run_library,
    save_model,
)
from tflite_models import SAME, Net, run_reference

CONSTANTS = {
    **{f"k{value}": np.int64([value]) for value in range(21)},
    "minus1": np.int64([-1]),
    "end": np.int64([2**63 - 1]),
}


def save(inputs, nodes, weights=None, result="float"):
    """`S` is the shape of the input x, and k0 to k20 hold those numbers."""
    text = f"({inputs}) => ({result}[] y) {{ S = Shape(x) {nodes} }}"
    used = {name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", nodes)}
    return save_model(text, used | (weights or {}), opset=19)


def flags_for(ranges):
    return [word for name, (low, high) in ranges.items() for word in ("--dim", f"{name}={low}..{high}")]


def assert_right_at_every_size(inputs, nodes, weights=None, *, result="float", expected=None, **ranges):
    hone("build", save(inputs, nodes, weights, result), *flags_for(ranges), "-o", "out")
    library = runpy.run_path("out/model.py")
    with library["Session"]() as session:
        for values in itertools.product(*(range(low, high + 1) for low, high in ranges.values())):
            size = dict(zip(ranges, values, strict=True))
            feed = {
                port["name"]: random(*(size.get(extent, extent) for extent in port["shape"]))
                for port in library["manifest"]["inputs"]
            }
            assert_close(session.run(feed), [expected(**feed)] if expected else expected_outputs(feed))


def halve(result, operand, stride=2):
    return f"{result} = MaxPool<kernel_shape = [1], strides = [{stride}]>({operand})"


@pytest.mark.parametrize(
    "nodes",
    [
        "c = Concat<axis = 0>(x, row)  s = Concat<axis = 0>(k0, minus1)  y = Reshape(c, s)",
        "c = Concat<axis = 0>(x, z)  s = Concat<axis = 0>(k0, minus1, k3)  y = Reshape(c, s)",
        # Attention's heads, over the patches of an image and a class token.
        """p = MatMul(x, w)  t = Transpose(z)  q = MatMul(p, t)  f = Flatten<axis = 0>(q)
           c = Concat<axis = 1>(f, f, row)  o = Transpose(c)  e = Mul(o, row)  n = Shape<end = 1>(e)
           s = Concat<axis = 0>(n, k2, minus1)  y = Reshape(e, s)""",
        # Only evaluation shows that n * (n + 1) is even.
        """c = Concat<axis = 0>(x, row)  t = Transpose(x)  p = MatMul(c, t)
           s = Concat<axis = 0>(minus1, k2)  y = Reshape(p, s)""",
    ],
)
def test_reshape_infers_an_extent_beside_a_sum(nodes):
    weights = {"row": random(1, 6), "w": random(6, 6)}
    assert_right_at_every_size("float[n, 6] x, float[m, 6] z", nodes, weights, n=(1, 9), m=(1, 3))


THIRDS = "a = Slice(x, k0, end, k2, k3)  b = Slice(x, k1, end, k2, k3)  c = Slice(x, k2, end, k2, k3)"


@pytest.mark.parametrize(
    "nodes",
    [
        f"{halve('a', 'x')} {halve('b', 'a')} {halve('c', 'x', 4)} y = Add(b, c)",
        f"{halve('a', 'x')} {halve('b', 'a', 3)} {halve('c', 'x', 6)} y = Concat<axis = 1>(b, c)",
        f"{halve('a', 'x')} b = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(x)  y = Sub(a, b)",
        f"""{halve("a", "x")} h = Gather(S, k2)  half = Div(h, k2)  b = Slice(x, half, end, k2)
            t = Transpose<perm = [0, 2, 1]>(b)  y = MatMul(a, t)""",
        f"{THIRDS} j = Concat<axis = 2>(c, a, b)  r = Relu(j)  y = Mul(r, x)",
        f"""h = Gather(S, k2)  a = Div(h, k2)  g = Add(h, k1)  b = Div(g, k2)  s = Concat<axis = 0>(a, b)
            p, q = Split<axis = 2>(x, s)  {halve("r", "x")}  y = Add(q, r)""",
    ],
)
def test_equal_extents_may_be_written_apart(nodes):
    assert_right_at_every_size("float[1, 3, h] x", nodes, h=(2, 40))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_an_image_is_padded_to_a_multiple(mode):
    nodes = f"""s = Shape<start = 2>(x)  m = Mod(s, k4)  d = Sub(k4, m)  e = Mod(d, k4)
        before = Div(e, k2)  after = Sub(e, before)  pads = Concat<axis = 0>(k0, k0, before, k0, k0, after)
        p = Pad<mode = "{mode}">(x, pads)  y = SpaceToDepth<blocksize = 4>(p)"""
    assert_right_at_every_size("float[1, 2, h, w] x", nodes, h=(3, 9), w=(3, 9))


@pytest.mark.parametrize("pad", ["Pad(x, pads, fill)", "Pad(x, pads, top)", 'Pad<mode = "edge">(x, pads)'])
def test_a_sequence_is_padded_or_cut_to_a_length(pad):
    nodes = f"""n = Gather(S, k0)  rest = Sub(k8, n)  pads = Concat<axis = 0>(k0, k1, rest, k0)
        top = ReduceMax<keepdims = 0>(x)  p = {pad}  y = MatMul(w, p)"""
    assert_right_at_every_size("float[n, 3] x", nodes, {"fill": np.float32(7), "w": random(2, 8)}, n=(1, 12))


def test_a_reflection_of_one_element_repeats_it():
    assert_right_at_every_size(
        "float[n] x",
        'pads = Concat<axis = 0>(k3, k2)  y = Pad<mode = "reflect">(x, pads)',
        expected=lambda x: np.pad(x, (3, 2), "reflect"),
        n=(1, 5),
    )


@pytest.mark.parametrize(
    "node",
    [
        'Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w)',
        'Conv<auto_pad = "SAME_LOWER", strides = [2, 1]>(x, w)',
        'MaxPool<auto_pad = "SAME_UPPER", strides = [2, 2], kernel_shape = [2, 3]>(x)',
        'AveragePool<auto_pad = "SAME_UPPER", strides = [2, 2], kernel_shape = [3, 2]>(x)',
        'AveragePool<auto_pad = "SAME_LOWER", strides = [1, 3], kernel_shape = [1, 3],'
        " count_include_pad = 1>(x)",
        'LpPool<auto_pad = "SAME_UPPER", strides = [2, 2], kernel_shape = [3, 3]>(x)',
    ],
)
def test_automatic_padding_follows_the_extent(node):
    assert_right_at_every_size(
        "float[1, 2, h, v] x", f"y = {node}", {"w": random(5, 2, 3, 4)}, h=(1, 6), v=(1, 7)
    )


def test_an_image_is_cut_into_windows_after_it_is_halved():
    """As in a Swin transformer, which takes the size of the halved image from its own arithmetic."""
    nodes = """s = Shape<start = 2>(x)  odd = Mod(s, k2)
        evening = Concat<axis = 0>(k0, k0, k0, k0, k0, k0, odd)
        even = Pad(x, evening)  half = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(even)
        up = Add(s, k1)  size = Div(up, k2)  less = Neg(size)  missing = Mod(less, k3)
        pads = Concat<axis = 0>(k0, k0, k0, k0, k0, k0, missing)  p = Pad(half, pads)
        whole = Add(size, missing)  counts = Div(whole, k3)  rows, columns = Split<num_outputs = 2>(counts)
        apart = Concat<axis = 0>(minus1, rows, k3, columns, k3)  r = Reshape(p, apart)
        t = Transpose<perm = [0, 1, 3, 2, 4]>(r)
        windows = Concat<axis = 0>(minus1, k9)  y = Reshape(t, windows)"""
    assert_right_at_every_size("float[1, 2, h, w] x", nodes, h=(1, 20), w=(5, 20))


def test_the_second_half_of_a_tensor_is_never_empty():
    nodes = "n = Gather(S, k1)  h = Div(n, k2)  s = Slice(x, h, n, k1)  y = Resize(s, , scales)"
    assert_right_at_every_size("float[1, n, 2, 3] x", nodes, {"scales": np.float32([1, 1, 2, 2])}, n=(1, 9))


def test_a_tensor_may_be_largest_at_a_small_size():
    nodes = """n = Gather(S, k0)  rest = Slice(table, n, end, k0)  t = Transpose(x)  p = MatMul(rest, t)
        e = Exp(p)  g = MatMul(e, x)  y = Softmax<axis = 0>(g)"""
    assert_right_at_every_size("float[n, 8] x", nodes, {"table": random(41, 8)}, n=(1, 40))
    assert "BYTES_OF_OUTPUTS {1280}" in Path("out/model.h").read_text()


# Each gives `n`, the length of a range, from the input's length.
LENGTHS = {
    "int32": "a = Cast<to = 6>(S)  n = Cast<to = 7>(a)",
    "int32 arithmetic": """a = Cast<to = 6>(S)  three = Cast<to = 6>(k3)  b = Mul(a, a)  c = Div(b, three)
        d = Mod(c, a)  e = Max(d, three)  n = Cast<to = 7>(e)""",
    "uint8": "a = Cast<to = 2>(S)  n = Cast<to = 7>(a)",
    "a ceiling by negation": "a = Neg(S)  b = Mod(a, k7)  c = Sub(a, b)  d = Div(c, k7)  n = Neg(d)",
    "a quotient toward zero": "a = Sub(S, k20)  b = Div(a, k3)  n = Abs(b)",
    "PyTorch's floor division": """a = Sub(S, k9)  p = Sign(a)  q = Sign(k4)  same = Equal(p, q)
        differ = Not(same)
        r = Mod(a, k4)  inexact = Cast<to = 9>(r)  both = And(differ, inexact)  down = Cast<to = 7>(both)
        d = Div(a, k4)  f = Sub(d, down)  n = Add(f, k2)""",
    "a ceiling in floats": """a = Cast<to = 1>(S)  seven = Cast<to = 1>(k7)  b = Div(a, seven)  c = Ceil(b)
        n = Cast<to = 7>(c)""",
    "floats that round": "a = Cast<to = 1>(S)  b = Mul(a, scale)  c = Cast<to = 6>(b)  n = Cast<to = 7>(c)",
    "a clip on one side": "a = Cast<to = 1>(S)  b = Clip(a, scale)  n = Cast<to = 7>(b)",
    "ties to even": """a = Cast<to = 1>(S)  four = Cast<to = 1>(k4)  b = Div(a, four)  c = Round(b)
        n = Cast<to = 7>(c)""",
    "a comparison of floats": "a = Cast<to = 1>(S)  small = Less(a, scale)  n = Where(small, k5, S)",
}


@pytest.mark.parametrize("name", LENGTHS)
def test_a_shape_may_pass_through_other_types(name):
    nodes = f"{LENGTHS[name]} last = Squeeze(n)  y = Range(zero, last, one)"
    weights = {"zero": 0, "one": 1, "scale": np.float32(1.3)}
    assert_right_at_every_size("float[h] x", nodes, weights, result="int64", h=(1, 130))


def test_floats_may_round_a_sum_of_dimensions():
    nodes = """c = Concat<axis = 0>(x, z)  total = Shape(c)  a = Cast<to = 1>(total)  b = Mul(a, scale)
        n = Cast<to = 7>(b)  y = ConstantOfShape(n)"""
    assert_right_at_every_size(
        "float[h] x, float[w] z", nodes, {"scale": np.float32(1.3)}, h=(0, 100), w=(1, 3)
    )


@pytest.mark.parametrize(
    "nodes",
    [
        "all = Mul(a, b)  q = Div(all, a)",
        "all = Size(x)  f = Cast<to = 1>(all)  q = Div(f, b)",
        "q = Div(a, b)",
        "r = Div(a, b)  q = Ceil(r)",
        "d = Sub(a, b)  r = Div(d, b)  f = Floor(r)  q = Add(f, a)",
    ],
)
def test_floats_may_divide_by_an_extent(nodes):
    nodes = f"""F = Cast<to = 1>(S)  a = Gather(F, k0)  b = Gather(F, k1)  {nodes}
        n = Cast<to = 7>(q)  y = ConstantOfShape(n)"""
    assert_right_at_every_size("float[h, w] x", nodes, h=(1, 50), w=(1, 12))


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("q = Cast<to = 2>(S)", "it does not fit in uint8 at some size"),
        ("q = Sqrt(F)", "it takes a square root"),
        ("q = Log(F)", "it takes a logarithm"),
        ("d = Sub(S, k3)  f = Cast<to = 1>(d)  q = Div(F, f)", "it divides by zero at some size"),
        ("a = Mul(F, F)  b = Mul(a, a)  q = Mul(b, b)", "it is worked out in floats that round or overflow"),
        ("a = Mul(S, S)  b = Mul(a, a)  q = Mul(b, b)", "it may overflow"),
    ],
)
def test_a_shape_is_refused_in_words(nodes, cause):
    nodes = f"F = Cast<to = 1>(S)  {nodes}  n = Cast<to = 7>(q)  y = ConstantOfShape(n)"
    error = refusal("tasks", save("float[h] x", nodes), "--dim", "h=1..256")
    assert f"a shape that follows h is too intricate for a dynamic extent: {cause}." in error


@pytest.mark.parametrize(
    ("inputs", "declared", "nodes", "flags"),
    [
        ("float[n, 4] x", "1, 4", "y = Relu(x)", "--dim n=1..8"),
        ("float[n, 4] x", "1, 4", "y = Relu(x)", "--dim n=3"),
        ("float[?, 4] x, float[?, 4] z", "5, 8", "y = Concat<axis = 1>(x, z)", "--shape x=3x4 --shape z=3x4"),
        ("float[n, m, 4] x", "128, 4", "y = Flatten<axis = 2>(x)", "--dim n=3 --dim m=50"),
        ("float[1, 1, n] x", "1, 1, 7", halve("y", "x", 32), "--dim n=100"),
        ("float[1, 1, n] x", "1, 1, 9", halve("y", "x", 32), "--dim n=1..225"),
        ("float[n] x, float[9] z", "137", "y = Concat<axis = 0>(x, z)", "--dim n=2"),
    ],
)
def test_an_output_may_be_declared_at_another_size(inputs, declared, nodes, flags):
    model = save_model(f"({inputs}) => (float[{declared}] y) {{ {nodes} }}")
    hone("build", model, *flags.split(), "-o", "out")
    ports = runpy.run_path("out/model.py")["manifest"]["inputs"]
    assert_right({it["name"]: random(*(3 if n == "n" else n for n in it["shape"])) for it in ports})


@pytest.mark.parametrize("dim", ["n=1", "n=4", "n=1..8"])
@pytest.mark.parametrize("declared", ["3, 4", "2, 8", "2"])
def test_a_declared_shape_that_no_size_gives_is_refused(declared, dim):
    model = save_model(f"(float[n, 4] x) => (float[{declared}] y) {{ y = Concat<axis = 0>(x, x) }}")
    assert f"declared with the shape [{declared}]" in refusal("tasks", model, "--dim", dim)


@pytest.mark.parametrize("target", ["host", "cuda-sm80"])
@pytest.mark.parametrize(
    "node",
    [
        "Conv(x, point)",
        "Conv<strides = [2]>(x, point)",
        "Conv<pads = [1, 1]>(x, wide)",
        "Conv<pads = [1, 1], group = 16>(x, depthwise)",
        "AveragePool<pads = [1, 1], kernel_shape = [3]>(x)",
    ],
)
def test_a_window_over_nothing_gives_nothing(node, target):
    weights = {"point": random(16, 16, 1), "wide": random(16, 16, 3), "depthwise": random(16, 1, 3)}
    model = save("float[1, 16, n] x", f"y = {node}", weights)
    hone("build", model, "--dim", "n=0..16", "--target", target, "-o", "out")
    flags = [] if target == "host" else ["--emulate"]
    assert run_library({"x": random(1, 16, 0)}, flags=flags)[0].shape == (1, 16, 0)
    for size in (1, 16):
        assert_right({"x": random(1, 16, size)}, flags=flags)


def test_a_window_must_fit_in_data_that_is_not_empty():
    model = save("float[1, 1, n] x", "y = MaxPool<kernel_shape = [2]>(x)")
    assert "does not fit" in refusal("tasks", model, "--dim", "n=1..16")


def test_a_range_of_floats_may_end_at_an_extent():
    nodes = "n = Squeeze(S)  last = Cast<to = 1>(n)  y = Range(first, last, step)"
    assert_right_at_every_size(
        "float[h] x", nodes, {"first": np.float32(2), "step": np.float32(1.5)}, h=(1, 9)
    )


@pytest.mark.parametrize("scale", [0.7, 1 / 3, 1.3])
def test_a_dynamic_extent_takes_any_scale(scale):
    scales = {"scales": np.float32([1, scale])}
    assert_right_at_every_size(
        "float[2, n] x", 'y = Resize<mode = "linear">(x, , scales)', scales, n=(4, 130)
    )


@pytest.mark.parametrize("operator", ["Div", "Mod", "Mod<fmod = 1>"])
@pytest.mark.parametrize(("dim", "divisor"), [("n=4", "k0"), ("n=1..9", "k0"), ("n=3", "d"), ("n=3..9", "d")])
def test_a_shape_may_not_divide_by_zero(operator, dim, divisor):
    model = save(
        "float[n] x", f"d = Sub(S, k3)  [split] q = {operator}(k12, {divisor})  y = ConstantOfShape(q)"
    )
    error = refusal("tasks", model, "--dim", dim)
    assert re.search(r"'split' \((Div|Mod)\): it divides by zero", error)
    assert error.endswith("--dim n=4..9") == (dim == "n=3..9")


def test_a_shape_may_divide_by_an_extent():
    nodes = "d = Sub(S, k3)  q = Div(k12, d)  z = ConstantOfShape(q)  y = Concat<axis = 0>(z, x)"
    assert_right_at_every_size("float[n] x", nodes, n=(4, 20))


@pytest.mark.parametrize(
    ("nodes", "size"),
    [
        ("a = Slice(x, k0, k5, k0)  y = Add(a, x)", "n=2..5"),
        ("d = Sub(S, k4)  y = ConstantOfShape(d)", "n=4..20"),
        ("y, i = TopK(x, k4)", "n=4..20"),
        ("a = Slice(x, k3, end)  y = Resize(a, , , k4)", "n=4..20"),
        ("a = Slice(x, k3, end)  i = ArgMax(a)  y = Cast<to = 1>(i)", "n=4..20"),
        ("y = Add(x, five)", "n=5"),
        ("a = Concat<axis = 0>(x, five)  y = Add(a, x)", None),
        ("a = Concat<axis = 0>(x, five)  s = Concat<axis = 0>(minus1, k2)  y = Reshape(a, s)", None),
        ("y = Softmax<axis = 3>(x)", None),
        ("y = Add(x, S)", None),
    ],
)
def test_narrowing_is_advised_only_where_it_helps(nodes, size):
    model = save("float[n] x, float[m] z", nodes, {"five": random(5)})
    error = refusal("tasks", model, "--dim", "n=2..20", "--dim", "m=2..20")
    assert error.endswith(f"--dim {size}") if size else "--dim" not in error


DECODER = "float[n, 8] x, float[past, 8] cache"
ATTEND = """keys = Concat<axis = 0>(cache, x)  s = Concat<axis = 0>(k0, minus1, k4)  heads = Reshape(keys, s)
    flat = Flatten(heads)  scores = Gemm<transB = 1>(x, flat)  p = Softmax(scores)  y = MatMul(p, keys)"""


@pytest.mark.parametrize(
    "nodes",
    [
        ATTEND,
        "s = Gemm<transB = 1>(x, cache)  p = Softmax(s)  v = MatMul(p, cache)  y = Add(v, x)",
        "a = MatMul(cache, w)  b = LayerNormalization(a, row)  y = Concat<axis = 0>(b, x)",
        "a = ReduceSum(cache, k0)  b = ReduceMax(cache, k0)  c = Max(b, x)  y = Add(a, c)",
        """a = Slice(cache, minus1, end, k0)  b = Transpose(a)  p = Concat<axis = 0>(k1, k2, k1, k0)
           y = Pad(b, p)""",
        "a = Unsqueeze(cache, k1)  b = Conv<pads = [1, 1]>(a, kernel)  y = MaxPool<kernel_shape = [2]>(b)",
        "a = CumSum(cache, zero)  r = Concat<axis = 0>(k2, k1)  y = Tile(a, r)",
        # With no past, the 0 in this shape stands for the 8 of its input.
        "p = Shape<end = 1>(cache)  s = Concat<axis = 0>(minus1, p)  y = Reshape(cache, s)",
    ],
)
def test_a_range_may_start_at_zero(nodes):
    weights = {"w": random(8, 8), "row": random(8), "kernel": random(4, 1, 3), "zero": 0}
    assert_right_at_every_size(DECODER, nodes, weights, n=(1, 3), past=(0, 18))


@pytest.mark.parametrize("past", ["0", "0..40", "0..40@0,40", "0..40/8"])
def test_an_empty_cache_is_tuned_run_and_timed(past):
    model = save(
        DECODER, f"stored = MatMul(cache, w)  {ATTEND.replace('cache', 'stored')}", {"w": random(8, 8)}
    )
    hone("tune", model, "--dim", "n=1..64", "--dim", f"past={past}", "--trials", 12, "-o", "out")
    assert [trial["detail"] for trial in hone("db", "trials") if trial["status"] != "ok"] == []
    assert_right({"x": random(3, 8), "cache": random(0, 8)})
    hone("bench", "out", *([] if past == "0" else ["--dim", "past=0"]), "--time", "1ms")


@pytest.mark.parametrize(
    "target", ["aarch64-android", "cuda-sm80", pytest.param("hexagon-v66", marks=needs_hexagon)]
)
def test_a_cache_may_be_empty_on_other_targets(target):
    nodes = f"""a = MatMul(cache, w)  b = LayerNormalization(a, row)  t = Transpose(b)
        c = Concat<axis = 1>(t, t)  stored = Transpose(c)  {ATTEND.replace("cache", "stored")}"""
    model = save(DECODER, nodes, {"w": random(8, 8), "row": random(8)})
    hone("build", model, "--dim", "n=1..3", "--dim", "past=0..40", "--target", target, "-o", "out")
    for past in (0, 5):
        assert_right({"x": random(2, 8), "cache": random(past, 8)}, flags=["--emulate"])


def test_an_empty_tensor_needs_no_address():
    hone("build", save("float[n, 8] x", "y = Relu(x)"), "--dim", "n=0..4", "-o", "out")
    library = ctypes.CDLL(str(Path("out/libmodel.so").resolve()))
    session = ctypes.c_void_p()
    assert library.model_create(1, ctypes.byref(session)) == 0
    nothing = (ctypes.c_void_p * 1)()
    statuses = [library.model_run(session, nothing, nothing, (ctypes.c_int64 * 1)(n)) for n in (0, 1, -1)]
    library.model_destroy(session)
    assert statuses == [0, 3, 2]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_tflite_pads_by_amounts_that_follow_the_extent(dtype):
    net = Net(dtype)
    x = net.input(1, -9, -9, 3)
    whole = {"dtype": "int32"}
    sizes = net.add("SHAPE", [x], "Shape", outType=2, result=whole)
    column = net.add("RESHAPE", [sizes, net.ints([4, 1])], result=whole)
    amounts = net.add("MUL", [column, net.ints([[0, 0], [1, 0], [0, 2], [0, 0]])], "Mul", result=whole)
    halving = {"padding": SAME, "strideH": 2, "strideW": 2}
    outputs = [
        net.add("PAD", [x, amounts], like=x),
        net.add("CONV_2D", [x, *net.weights(x, (16, 3, 3, 3))], "Conv2D", **halving),
        net.add("MAX_POOL_2D", [x], "Pool2D", like=x, filterHeight=3, filterWidth=3, **halving),
        net.add("AVERAGE_POOL_2D", [x], "Pool2D", like=x, filterHeight=2, filterWidth=2, **halving),
        net.add("AVERAGE_POOL_2D", [x], "Pool2D", like=x, filterHeight=3, filterWidth=5, **halving),
    ]
    hone("build", net.save(outputs), "--dim", "t0_1=1..12", "--dim", "t0_2=1..12", "-o", "out")
    for inputs in map(net.sample, (1, 2, 7, 12)):
        assert_close(run_library(inputs), run_reference(inputs))


def test_a_slice_that_is_joined_into_an_output_writes_nothing_past_it():
    model = save_model(
        """(float[8, 16] a, float[n, 32] x) => (float[n, 64] y) {
            t = MatMul(a, w)  rows = Shape<end = 1>(x)  head = Slice(t, zero, rows, zero)
            y = Concat<axis = 1>(head, x) }""",
        {"w": random(16, 32), "zero": [0]},
    )
    session = build_and_load(model, "--dim", "n=1..8")["Session"]()
    feed, room = {"a": random(8, 16), "x": random(1, 32)}, np.full((8, 64), 7, np.float32)
    session.run(feed, out=[room[:1]])
    assert_close([room[:1]], expected_outputs(feed))
    assert (room[1:] == 7).all()


def test_a_matmul_with_no_columns_writes_nothing():
    model = save_model(
        "(float[4, 4] a, float[4, n, 8] b) => (float[] y) { f = Flatten<axis = 1>(b)  y = MatMul(a, f) }"
    )
    session = build_and_load(model, "--dim", "n=0..1", "--target", "x86-64-v3")["Session"]()
    room = np.full(64, 7, np.float32)
    session.run(random(4, 4), random(4, 0, 8), out=[np.ndarray((4, 0), np.float32, room)])
    assert (room == 7).all()


def test_a_convolution_of_no_channels_gives_its_bias():
    model = save_model(
        "(float[1, c, 4, 4] x, float[2, c, 3, 3] w, float[2] b) => (float[] y) { y = Conv(x, w, b) }"
    )
    session = build_and_load(model, "--dim", "c=0..1024")["Session"]()
    [y] = session.run(random(1, 0, 4, 4), random(2, 0, 3, 3), np.float32([3, 5]))
    assert y.ravel().tolist() == [3] * 4 + [5] * 4
