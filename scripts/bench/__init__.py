"""The benchmark models, and hone's comparison with its peers on them."""

import os

# ONNX Runtime would report its use over the network. So would OpenVINO, if openvino-telemetry were installed.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
