"""What is done to the published TFLite models before they run."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from whotalks.models.tflite_writing import Graph, Tensor, int8_weights, read_graph, write_graph

OUTPUT_CHANNEL_AXES = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3}
DETECTOR_STRIDE_PX = 32
FACE_MAP_SIDE = 6
SEGMENTER_SIDE_PX = 128


def quantized_detector(published: bytes, size: tuple[int, int] | None = None) -> bytes:
    """Int8 weights. Activations stay float: in int8 they lose small faces, and ran no faster.

    LiteRT keeps two float copies of int8 weights. So another `size`, which is loaded beside the usual one,
    gets the same rounded weights as floats.
    """
    source = read_graph(published)
    if size:
        _resize(source, *size)
    graph = Graph(source.inputs, source.outputs)
    for operator in source.operators:
        if operator.kind in OUTPUT_CHANNEL_AXES:
            weights = operator.inputs[1]
            assert weights.data is not None
            rounded = int8_weights(weights.data, OUTPUT_CHANNEL_AXES[operator.kind])
            operator.inputs[1] = (
                Tensor.constant(rounded.dequantized())
                if size
                else graph.add("DEQUANTIZE", [rounded], Tensor(weights.shape))
            )
        graph.operators.append(operator)
    return write_graph(graph)


def mesh_with_face_map(published: bytes) -> bytes:
    """Adds the last layer that the landmark and presence heads share as a third output."""
    graph = read_graph(published)
    layers = [operator.output for operator in graph.operators]
    graph.outputs.append([layer for layer in layers if layer.shape[1:3] == (FACE_MAP_SIDE,) * 2][-1])
    return write_graph(graph)


def small_segmenter(published: bytes) -> bytes:
    """For a small square, with a mask of half its size. That leaves out MediaPipe's one custom operator."""
    graph = read_graph(published)
    *graph.operators, upsampling, _ = graph.operators
    _resize(graph, SEGMENTER_SIDE_PX, SEGMENTER_SIDE_PX)
    features, weights, bias = upsampling.inputs
    assert weights.data is not None
    inputs = [features, Tensor.constant(weights.data.mean(axis=(1, 2), keepdims=True)), bias]
    options, shape = schema.Conv2DOptionsT(), (*features.shape[:3], 1)
    options.strideW = options.strideH = 1
    logits = graph.add("CONV_2D", inputs, Tensor(shape), options)
    graph.outputs = [graph.add("LOGISTIC", [logits], Tensor(shape))]
    return write_graph(graph)


def _resize(graph: Graph, width: int, height: int) -> None:
    """These models are convolutions throughout, so they take any size, at a cost in step with its area."""
    assert width % DETECTOR_STRIDE_PX == height % DETECTOR_STRIDE_PX == 0
    [picture] = graph.inputs
    _, rows, columns, _ = picture.shape
    picture.shape = (1, height, width, 3)
    for operator in graph.operators:
        old, new = operator.output.shape, operator.inputs[0].shape
        if old[1:3] == (1, 1):
            continue
        if operator.kind == "PAD":
            assert operator.inputs[1].data is not None
            shape = tuple(np.add(new, operator.inputs[1].data.sum(axis=1)).tolist())
        elif len(old) == 4:
            shape = (1, old[1] * height // rows, old[2] * width // columns, old[3])
        else:
            shape = (1, old[1] * width * height // (rows * columns), old[2])
        operator.output.shape = shape
        if operator.kind in ("RESIZE_BILINEAR", "RESHAPE"):
            target = shape if operator.kind == "RESHAPE" else shape[1:3]
            operator.inputs[1:] = [Tensor.constant(np.array(target, np.int32))]
