"""ONNX's own node tests, as Debian packages them."""

import re

from bench.checkout import BIN, ROOT
from bench.conformance import DEBIAN_FOLDER, cases_in, judge_all
from driver import hone


def test_each_node_test_passes_or_is_refused_with_a_reason():
    results = judge_all(BIN / "hone", list(cases_in(DEBIAN_FOLDER)))
    assert not {name: result for name, result in results.items() if result[0] in ("wrong", "crashed")}
    assert sum(outcome == "passed" for outcome, _ in results.values()) >= 800


def test_the_docs_list_the_operators_that_import():
    listed = (ROOT / "docs/operators.md").read_text().split("## Supported")[1].split("##")[0]
    assert re.findall(r"`([A-Z]\w*)`", listed) == [name.split(".")[-1] for name in hone("operators")]
