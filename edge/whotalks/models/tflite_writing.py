"""TFLite files as plain graphs: the one place that reads and writes their flatbuffers."""

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike, NDArray

_KINDS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_TYPES = {
    np.dtype(name): getattr(schema.TensorType, name.upper())
    for name in ("float32", "float16", "int32", "int8")
}
SMALL_BYTES = 4096
_DTYPES = {code: dtype for dtype, code in _TYPES.items()}


@dataclass(eq=False)
class Tensor:
    """A quantized tensor stands for scale * (value - zero_point); several scales run along `axis`."""

    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32
    data: NDArray[Any] | None = None
    scale: NDArray[Any] | None = None
    zero_point: int = 0
    axis: int = 0
    name: str = ""

    @staticmethod
    def constant(data: NDArray[Any], scale: NDArray[Any] | None = None, axis: int = 0) -> "Tensor":
        return Tensor(data.shape, data.dtype, data, scale, axis=axis)

    def dequantized(self) -> NDArray[np.float32]:
        assert self.data is not None and self.scale is not None
        along = [-1 if axis == self.axis else 1 for axis in range(len(self.shape))]
        return np.multiply(self.data - self.zero_point, self.scale.reshape(along), dtype=np.float32)


@dataclass(eq=False)
class Operator:
    kind: str
    """A name from `schema.BuiltinOperator`."""
    inputs: list[Tensor]
    output: Tensor
    options: Any = None
    """Such as a `schema.Conv2DOptionsT`."""


@dataclass
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator] = field(default_factory=list)

    def add(self, kind: str, inputs: list[Tensor], output: Tensor, options: Any = None) -> Tensor:
        self.operators.append(Operator(kind, inputs, output, options))
        return output


def int8_weights(weights: NDArray[Any], axis: int = 0) -> Tensor:
    """Symmetric, with one scale for each output channel along `axis`."""
    others = tuple(each for each in range(weights.ndim) if each != axis)
    scale = np.maximum(np.abs(weights).max(axis=others, keepdims=True), 1e-6) / 127
    return Tensor.constant(np.round(weights / scale).astype(np.int8), scale.ravel(), axis)


def read_graph(content: bytes) -> Graph:
    """Sparse and half-precision weights come back as plain float32 constants."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    source = model.subgraphs[0]
    tensors = [_read_tensor(tensor, model.buffers[tensor.buffer].data) for tensor in source.tensors]
    graph = Graph([tensors[i] for i in source.inputs], [tensors[i] for i in source.outputs])
    for operator in source.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        kind = _KINDS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        inputs, [output] = [tensors[i] for i in operator.inputs], [tensors[i] for i in operator.outputs]
        if kind in ("DENSIFY", "DEQUANTIZE") and inputs[0].data is not None:
            output.data = inputs[0].data.astype(output.dtype)
        else:
            graph.add(kind, inputs, output, operator.builtinOptions)
    return graph


def _read_tensor(source: Any, buffer: Any) -> Tensor:
    if source.quantization and source.quantization.scale is not None:
        raise ValueError("it is quantized already")
    shape = () if source.shape is None else tuple(map(int, source.shape))
    tensor = Tensor(shape, _DTYPES[source.type], name=(source.name or b"").decode())
    if buffer is not None and len(buffer):
        values = np.frombuffer(buffer, tensor.dtype)
        if source.sparsity:
            # Compressed rows: only the last axis is sparse in these models.
            last = source.sparsity.dimMetadata[-1]
            counts = np.diff(last.arraySegments.values)
            dense = np.zeros((len(counts), shape[-1]), tensor.dtype)
            dense[np.arange(len(counts)).repeat(counts), last.arrayIndices.values] = values
            values = dense.ravel()
        tensor.data = values.reshape(shape)
    return tensor


def write_graph(graph: Graph) -> bytes:
    used = [tensor for operator in graph.operators for tensor in (*operator.inputs, operator.output)]
    # Large weights are repacked at loading, and small ones read at every run. Apart, few pages stay in
    # memory.
    used.sort(key=lambda tensor: tensor.data is not None and tensor.data.nbytes > SMALL_BYTES)
    index = {tensor: i for i, tensor in enumerate(dict.fromkeys(graph.inputs + used))}
    kinds = list(dict.fromkeys(operator.kind for operator in graph.operators))
    model, subgraph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.buffers = 3, [subgraph], [schema.BufferT()]
    model.operatorCodes = [_operator_code(kind) for kind in kinds]
    subgraph.inputs = [index[tensor] for tensor in graph.inputs]
    subgraph.outputs = [index[tensor] for tensor in graph.outputs]
    subgraph.tensors = [_written_tensor(tensor, model.buffers) for tensor in index]
    subgraph.operators = []
    for operator in graph.operators:
        written = schema.OperatorT()
        written.opcodeIndex = kinds.index(operator.kind)
        written.inputs = [index[tensor] for tensor in operator.inputs]
        written.outputs = [index[operator.output]]
        if operator.options is not None:
            written.builtinOptions = operator.options
            written.builtinOptionsType = getattr(schema.BuiltinOptions, type(operator.options).__name__[:-1])
        subgraph.operators.append(written)
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _operator_code(kind: str) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode = getattr(schema.BuiltinOperator, kind)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    return code


def _written_tensor(tensor: Tensor, buffers: list[Any]) -> Any:
    written = schema.TensorT()
    written.name, written.shape, written.type = (
        tensor.name,
        list(tensor.shape),
        _TYPES[np.dtype(tensor.dtype)],
    )
    if tensor.data is not None:
        written.buffer = len(buffers)
        buffers.append(schema.BufferT())
        buffers[-1].data = np.frombuffer(tensor.data.astype(tensor.dtype).tobytes(), np.uint8)
    if tensor.scale is not None:
        written.quantization = quantization = schema.QuantizationParametersT()
        quantization.scale = np.asarray(tensor.scale, np.float32).ravel()
        quantization.zeroPoint = np.full(len(quantization.scale), tensor.zero_point, np.int64)
        quantization.quantizedDimension = tensor.axis
    return written
