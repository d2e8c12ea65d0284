"""The engines that hone is judged against. A new peer is one class and one entry in PEERS."""

from bench.converted_peers import Mnn, Ncnn
from bench.engines import OnnxRuntime, OpenVino, Peer

PEERS: dict[str, Peer] = {"onnxruntime": OnnxRuntime, "openvino": OpenVino, "mnn": Mnn(), "ncnn": Ncnn()}

# What holds a peer to AVX2 on a processor that has more. ONNX Runtime and ncnn have no such setting.
AVX2_ENVIRONMENTS: dict[str, dict[str, str]] = {
    "openvino": {"ONEDNN_MAX_CPU_ISA": "AVX2"},
    "mnn": {},  # Its wheel has no AVX-512 code.
}
