"""hone compiles a neural network for this machine, and runs it where ONNX Runtime would.

session = hone.InferenceSession("model.onnx")
outputs = session.run(None, {"input": array})
"""

from hone._log import Log
from hone._ports import ModelMetadata, NodeArg
from hone._session import InferenceSession, load
from hone._tuning import Job, tune

__all__ = ["InferenceSession", "Job", "Log", "ModelMetadata", "NodeArg", "load", "tune"]
