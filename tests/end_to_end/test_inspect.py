"""hone inspect."""

from bench.checkout import BIN
from driver import hone, output_of, random, refusal, save_model


def test_it_gives_the_ports_as_they_are_declared_even_of_a_model_that_hone_refuses():
    model = save_model(
        "(float[n, ?, 3] a, bfloat16[] b, string c, float[400] w) => (int64[n] y) { y = Unheard(a,b,c,w) }",
        {"w": random(400)},
        save_as_external_data=True,
        location="weights",
    )
    described = hone("inspect", model)
    assert [tuple(port.values()) for port in described["inputs"] + described["outputs"]] == [
        ("a", "float32", ["n", None, 3], None),
        ("b", "uint16", None, "bfloat16"),
        ("c", None, [], None),
        ("y", "int64", ["n"], None),
    ]
    assert (described["external_files"], described["properties"]["graph_name"]) == (["weights"], "g")
    assert described["unsupported"] == ["Unheard"]
    assert "bfloat16" in output_of(BIN / "hone", "inspect", model)
    assert "Unheard" in refusal("inspect", model, "--suggest")


def test_it_suggests_the_range_that_the_model_takes():
    model = save_model("(float[1, 1, n] x) => (float[1, 1, ?] y) { y = Conv(x, w) }", {"w": random(1, 1, 5)})
    for given, least in (("n=1..64", 5), ("n=8..64", 8)):
        dims = [{"name": "n", "min": least, "max": 64, "step": 1}]
        assert hone("inspect", model, "--suggest", "--dim", given) == {"dims": dims, "max_extent": None}
    assert output_of(BIN / "hone", "inspect", model, "--suggest") == "hone tune model.onnx --dim n=5\n"
