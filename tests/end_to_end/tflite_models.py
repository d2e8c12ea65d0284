"""Writing TFLite models with LiteRT's own classes, and running them on its reference kernels."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = 0, 1
RELU, RELU6 = 1, 3


def make(kind, **fields):
    table = getattr(schema, kind + "T")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class Net:
    """Its tensors have one type unless they say otherwise, and each of 8 bits gets a scale of its own."""

    def __init__(self, dtype, seed=0):
        self.dtype = dtype
        self.random = np.random.default_rng(seed)
        self.graph = make("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model = make(
            "Model", version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[make("Buffer")]
        )

    def values(self, shape, dtype):
        if np.dtype(dtype).kind == "f":
            return self.random.uniform(-1, 1, shape).astype(dtype)
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def tensor(self, shape=(), dtype=None, scale=0.02, zero=None, data=None, axis=0):
        dtype = dtype or self.dtype
        tensor = make(
            "Tensor", name=f"t{len(self.graph.tensors)}", type=getattr(schema.TensorType, dtype.upper())
        )
        tensor.shape, tensor.shapeSignature = (
            [abs(extent) for extent in shape],
            [max(extent, -1) for extent in shape],
        )
        if dtype.endswith("int8") or zero is not None:
            if zero is None:
                scale *= self.random.uniform(0.7, 1.4)
                zero = int(self.random.integers(-20, 20)) + 128 * (dtype == "uint8")
            scales = list(np.atleast_1d(scale))
            tensor.quantization = make(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=[zero] * len(scales),
                quantizedDimension=axis,
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(
                make("Buffer", data=np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8))
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *shape, **options):
        self.graph.inputs.append(self.tensor(shape, **options))
        return self.graph.inputs[-1]

    def ints(self, values):
        return self.tensor(np.shape(values), "int32", data=values)

    def constant(self, *shape):
        return self.tensor(shape, data=self.values(shape, self.dtype))

    def weights(self, x, shape, axis=0):
        """With their bias. Int8 ones are symmetric, with a scale for each channel."""
        channels = shape[axis]
        if self.dtype == "float32":
            return [self.constant(*shape), self.constant(channels)]
        if self.dtype == "uint8":
            weights = self.tensor(shape, scale=0.002, data=self.values(shape, "uint8"))
        else:
            scales = self.random.uniform(0.0005, 0.003, channels)
            weights = self.tensor(
                shape, scale=scales, zero=0, data=self.values(shape, "int8").clip(-127), axis=axis
            )
        scales = np.multiply(*(self.graph.tensors[it].quantization.scale for it in (x, weights)))
        return [
            weights,
            self.tensor([channels], "int32", scales, 0, self.random.integers(-9000, 9000, channels)),
        ]

    def add(self, code, inputs, kind=None, like=None, count=1, result=None, **fields):
        """`like` is a tensor whose scale the result keeps, and `result` has the arguments of `tensor`."""
        outputs = [self.tensor(**result or {}) for _ in range(count)]
        for output in outputs if like is not None else []:
            self.graph.tensors[output].quantization = self.graph.tensors[like].quantization
        number = getattr(schema.BuiltinOperator, code)
        operator = make("Operator", opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=outputs)
        self.model.operatorCodes.append(
            make("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        )
        self.model.operatorCodes[-1].version = 2 if code == "BROADCAST_TO" else 1
        if kind:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind + "Options")
            operator.builtinOptions = make(kind + "Options", **fields)
        self.graph.operators.append(operator)
        return outputs if count > 1 else outputs[0]

    def save(self, outputs, path="model.tflite"):
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        Path(path).write_bytes(builder.Output())
        return path

    def sample(self, batch=1):
        tensors = [self.graph.tensors[number] for number in self.graph.inputs]
        names = {number: name.lower() for name, number in vars(schema.TensorType).items() if name.isupper()}
        return {
            it.name: self.values([batch if n < 0 else n for n in it.shapeSignature], names[it.type])
            for it in tensors
        }


def run_reference(inputs, path="model.tflite"):
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    ports = interpreter.get_input_details()
    for port in ports:
        interpreter.resize_tensor_input(port["index"], inputs[port["name"]].shape)
    interpreter.allocate_tensors()
    for port in ports:
        interpreter.set_tensor(port["index"], inputs[port["name"]])
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
