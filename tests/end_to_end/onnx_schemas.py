"""ONNX's and ONNX Runtime's schemas of hone's operators. As a program, it prints the lines of schemas.txt."""

import sys

from onnx import defs
from onnxruntime.capi import _pybind_state as runtime

OLDEST_OPSET = 7
# ONNX Runtime has these from the first opset, and its optimiser writes them there.
EARLY = {"LayerNormalization", "ThresholdedRelu"}
# Integers that mean nothing but at 0 and 1.
FLAGS = {
    *("align_corners", "allowzero", "antialias", "ceil_mode", "channels_last", "count_include_pad"),
    *("detect_negative", "detect_positive", "exclude_outside", "exclusive", "fmod", "input_forget"),
    *("interleaved", "inverse", "is_causal", "keepdims", "largest", "layout", "new_axis"),
    *("noop_with_empty_axes", "onesided", "periodic", "reverse", "select_last_index", "sorted", "spatial"),
    *("center_point_box", "storage_order", "training_mode", "upper"),
}


def form_of(schema):
    def most(count):
        return "" if count > 1000 else count

    attributes = [
        f"{name}:{'flag' if name in FLAGS else it.type.name.lower()}{'!' * it.required}"
        for name, it in sorted(schema.attributes.items())
    ]
    return " ".join(
        [f"{schema.min_input}..{most(schema.max_input)}", f"..{most(schema.max_output)}", *attributes]
    )


def schema_lines(operators):
    schemas = [it for it in defs.get_all_schemas_with_history() if it.domain in ("", "ai.onnx.preview")]
    schemas += [
        it
        for it in runtime.get_all_operator_schema()
        if it.domain == "com.microsoft" or it.name == "SimplifiedLayerNormalization"
    ]
    forms = {}
    for schema in sorted(schemas, key=lambda it: it.since_version):
        name = f"{schema.domain}.{schema.name}".lstrip(".")
        since = (
            OLDEST_OPSET if name in EARLY and name not in forms else max(schema.since_version, OLDEST_OPSET)
        )
        forms.setdefault(name, {})[since] = form_of(schema)
    for name in operators:
        earlier = None
        for since, form in forms[name].items():
            if form != earlier:
                yield f"{name} {since} {form}"
            earlier = form


if __name__ == "__main__":
    print(*schema_lines(sorted(sys.argv[1:])), sep="\n")
