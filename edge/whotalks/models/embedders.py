"""SFace and CAM++ as TFLite graphs, built from the weights in their ONNX files.

Pointwise convolutions hold nearly all the weights. They become int8 fully connected layers, for which
LiteRT quantizes the activations as it runs, so no calibration data is needed.
"""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from whotalks.base.arrays import Floats
from whotalks.models.onnx_reading import Node, read_onnx
from whotalks.models.tflite_writing import Graph, Tensor, int8_weights, write_graph

RELU = schema.ActivationFunctionType.RELU
# Other convolutions are int8 if they read this many channels. CAM++'s narrow first ones would lose too much.
INT8_FROM_CHANNELS = 128
CAM_LAYERS = (12, 24, 16)


def sface(published: bytes) -> bytes:
    """Takes an aligned RGB face of 112 by 112 pixels, from 0 to 255."""
    net = _Builder(published, Tensor((1, 112, 112, 3)))
    x = net.affine(net.graph.inputs[0], np.full(3, 1 / 128), np.full(3, -127.5 / 128))
    for _ in range(27):
        x = net.convolve(x)
        x = net.add("PRELU", [x, _constant(net.take("PRelu")[0][0].reshape(1, 1, -1))], x.shape)
    x = net.affine(x, *net.norm())
    (weights, bias), (scale, shift) = net.take("Gemm")[0], net.norm()
    channels_last = weights.reshape(len(bias), x.shape[3], -1).transpose(0, 2, 1).reshape(len(bias), -1)
    x = net.add("RESHAPE", [x, _constant([1, -1], np.int32)], (1, channels_last.shape[1]))
    return net.written(net.dense(x, channels_last * scale[:, None], bias * scale + shift))


def campplus(published: bytes) -> bytes:
    """Takes filterbanks shaped (1, 80, frames, 1), and then n / (n - 1) for n = ceil(frames / 2).

    The weights are taken in the order in which they are used, so it does not matter how an export names them.
    """
    # Few frames at first, so that its buffers grow only after the file's pages have been let go.
    net = _Builder(published, Tensor((1, 80, 10, 1)), Tensor((1,)))
    banks, unbiased = net.graph.inputs
    x = net.convolve(banks, RELU)
    for has_shortcut in (True, False, True, False):
        residual = net.convolve(net.convolve(x, RELU))
        x = net.combine("Add", residual, net.convolve(x) if has_shortcut else x, RELU)
    x = net.convolve(net.convolve(x, RELU), RELU)
    for layers in CAM_LAYERS:
        for _ in range(layers):
            hidden = net.convolve(net.affine(x, *net.norm(), RELU), RELU)
            local, mean = net.convolve(hidden), net.mean(hidden)
            # The published context adds the means of the whole and of each 2 s: up to 2 s they are the same.
            mask = net.convolve(net.convolve(net.combine("Add", mean, mean), RELU))
            x = net.join(x, net.combine("Mul", local, net.add("LOGISTIC", [mask], mask.shape)))
        x = net.convolve(net.affine(x, *net.norm(), RELU), RELU if layers == CAM_LAYERS[-1] else 0)
    deviation = net.combine("Sub", x, mean := net.mean(x))
    variance = net.combine("Mul", net.mean(net.combine("Mul", deviation, deviation)), unbiased)
    statistics = net.join(mean, net.add("SQRT", [variance], variance.shape))
    return net.written(net.affine(net.convolve(statistics), *net.norm()))


EMBEDDERS = {"faceprint": sface, "voiceprint": campplus}


def _constant(values: Any, dtype: Any = np.float32) -> Tensor:
    return Tensor.constant(np.asarray(values, dtype))


def _options(kind: str, activation: int = 0, **fields: object) -> Any:
    options = getattr(schema, f"{kind}OptionsT")()
    vars(options).update(fields, fusedActivationFunction=activation)
    return options


class _Builder:
    """Tensors are (1, height, width, channels). Each layer takes the file's next weights of its kind."""

    def __init__(self, published: bytes, *inputs: Tensor) -> None:
        self._nodes, self._weights = read_onnx(published)
        self.graph = Graph(list(inputs), [])

    def _next(self, kind: str) -> Node:
        return next(node for node in self._nodes if node.kind == kind)

    def take(self, kind: str) -> tuple[list[Floats], dict[str, list[Any]]]:
        self._nodes.remove(node := self._next(kind))
        return [self._weights[name] for name in node.inputs[1:]], node.attributes

    def norm(self) -> tuple[Floats, Floats]:
        """The scale and shift of the next batch normalization."""
        (gamma, beta, mean, variance), attributes = self.take("BatchNormalization")
        scale = gamma / np.sqrt(variance + attributes["epsilon"][0])
        return scale, beta - mean * scale

    def add(self, kind: str, inputs: list[Tensor], shape: tuple[int, ...], options: Any = None) -> Tensor:
        return self.graph.add(kind, inputs, Tensor(shape), options)

    def combine(self, kind: str, one: Tensor, other: Tensor, activation: int = 0) -> Tensor:
        return self.add(kind.upper(), [one, other], one.shape, _options(kind, activation))

    def affine(self, x: Tensor, scale: Floats, shift: Floats, activation: int = 0) -> Tensor:
        return self.combine("Add", self.combine("Mul", x, _constant(scale)), _constant(shift), activation)

    def mean(self, x: Tensor) -> Tensor:
        options = _options("Reducer", keepDims=True)
        return self.add("MEAN", [x, _constant([1, 2], np.int32)], (1, 1, 1, x.shape[3]), options)

    def join(self, one: Tensor, other: Tensor) -> Tensor:
        shape = (*one.shape[:3], one.shape[3] + other.shape[3])
        return self.add("CONCATENATION", [one, other], shape, _options("Concatenation", axis=3))

    def dense(self, x: Tensor, weights: Floats, bias: Floats, activation: int = 0) -> Tensor:
        options = _options("FullyConnected", activation, keepNumDims=True, asymmetricQuantizeInputs=True)
        inputs = [x, int8_weights(weights), _constant(bias)]
        return self.add("FULLY_CONNECTED", inputs, (*x.shape[:-1], len(bias)), options)

    def convolve(self, x: Tensor, activation: int = 0) -> Tensor:
        """A batch normalization that alone takes its output is folded in, if the export has not."""
        output = self._next("Conv").output
        (weights, *biases), attributes = self.take("Conv")
        bias = biases[0] if biases else np.zeros(len(weights))
        if weights.ndim == 3:  # Along time, over channels that the export has merged with the height.
            weights = weights.reshape(len(weights), x.shape[3], x.shape[1], -1)
        if [node.kind for node in self._nodes if output in node.inputs] == ["BatchNormalization"]:
            scale, shift = self.norm()
            weights, bias = weights * scale[:, None, None, None], bias * scale + shift
        strides, dilations = ([1, *attributes[key]][-2:] for key in ("strides", "dilations"))
        if weights.shape[2:] == (1, 1) and strides == [1, 1]:
            return self.dense(x, weights[:, :, 0, 0], bias, activation)
        rows, columns = [0, *attributes["pads"][: len(attributes["strides"])]][-2:]
        height, width = (-(-side // stride) for side, stride in zip(x.shape[1:3], strides, strict=True))
        # TFLite's own padding would shift a strided convolution by a pixel.
        shape = (1, x.shape[1] + 2 * rows, x.shape[2] + 2 * columns, x.shape[3])
        x = self.add("PAD", [x, _constant([[0, 0], [rows] * 2, [columns] * 2, [0, 0]], np.int32)], shape)
        depthwise = attributes["group"][0] > 1
        options = _options(
            "DepthwiseConv2D" if depthwise else "Conv2D", activation, padding=schema.Padding.VALID,
            strideH=strides[0], strideW=strides[1], dilationWFactor=dilations[1], depthMultiplier=1,
        )  # fmt: skip
        ordered = weights.transpose((1, 2, 3, 0) if depthwise else (0, 2, 3, 1))
        filters = int8_weights(ordered) if weights.shape[1] >= INT8_FROM_CHANNELS else _constant(ordered)
        shape = (1, 1 if x.shape[1] == weights.shape[2] else height, width, len(bias))
        kind = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
        return self.add(kind, [x, filters, _constant(bias)], shape, options)

    def written(self, output: Tensor) -> bytes:
        if any(node.kind in ("Conv", "BatchNormalization") for node in self._nodes):
            raise ValueError("the file holds another network")
        self.graph.outputs = [output]
        return write_graph(self.graph)
