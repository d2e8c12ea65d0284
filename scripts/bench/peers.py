"""The engines that hone is judged against. A new peer is one class and one entry in PEERS."""

from bench.converted_peers import Mnn, Ncnn
from bench.engines import OnnxRuntime, OpenVino, Peer

PEERS: dict[str, Peer] = {"onnxruntime": OnnxRuntime, "openvino": OpenVino, "mnn": Mnn(), "ncnn": Ncnn()}
