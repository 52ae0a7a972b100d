"""Evaluates a conv and the nodes around it: PyTorch convolves, and numpy does the rest.

onnx.reference will not do: it is one of the runtimes with bugs.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from scripts.networks.case_folder import Array, Tensors
from scripts.networks.graphs import attributes_of
from scripts.verify.node import Node, corners, evaluate, pad_signed

DEFAULT_EPSILON = 1e-5
ELEMENTWISE: dict[str, Any] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Relu": lambda x: np.maximum(x, 0),
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
}


def along(axis: int, values: Array | None, like: Array) -> Array:
    """One value, or one for each index of the axis, shaped to broadcast."""
    column = np.asarray(0 if values is None else values, np.float64)
    return column.reshape(-1, *[1] * (like.ndim - axis - 1))


def quantize(values: Array, zero: Array) -> Array:
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(values) + zero, limits.min, limits.max).astype(zero.dtype)


def evaluate_node(op: str, attributes: dict[str, Any], operands: list[Any], met: set[str]) -> Array:
    def convolve(x: Array, w: Array, b: Array | None = None) -> Array:
        node = Node("ConvTranspose" if op == "ConvTranspose" else "Conv", x, w, b, attributes)
        met.update(corners(node))
        return evaluate(node.astype(np.float64))

    x, *rest = operands
    if op in ("Conv", "ConvTranspose"):
        return convolve(*operands).astype(x.dtype)
    if op == "ConvInteger":
        w, (x_zero, w_zero) = rest[0], (*rest[1:], None, None)[:2]
        return convolve(x - along(0, x_zero, x), w - along(0, w_zero, w)).astype(np.int32)
    if op == "QLinearConv":
        x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = rest
        sums = convolve(x - along(0, x_zero, x), w - along(0, w_zero, w), *bias)
        return quantize(sums * along(1, x_scale * w_scale / y_scale, x), y_zero)
    if op == "QuantizeLinear":
        return quantize(x / rest[0], rest[1])
    if op == "DequantizeLinear":
        scale, zero = (along(attributes.get("axis", 1), v, x) for v in rest)
        return ((x - zero) * scale).astype(np.float32)
    if op == "BatchNormalization":
        scale, shift, mean, variance = (along(1, v, x) for v in rest)
        deviation = np.sqrt(variance + attributes.get("epsilon", DEFAULT_EPSILON))
        return ((x - mean) / deviation * scale + shift).astype(x.dtype)
    if op == "Pad":
        begin, end = np.reshape(rest[0] if rest else attributes["pads"], (2, -1))[:, 2:]
        value = rest[1] if rest[1:] else attributes.get("value", 0)
        return pad_signed(x - value, begin, end, attributes.get("mode", "constant")) + value
    return ELEMENTWISE[op](*operands)


def evaluate_nodes(nodes: list[onnx.NodeProto], given: Tensors) -> tuple[Tensors, set[str]]:
    """Every value, and the unclear corners of the specification that they rest on."""
    values: dict[str, Any] = {"": None, **given}
    met: set[str] = set()
    for node in nodes:
        operands = [values[name] for name in node.input]
        values[node.output[0]] = evaluate_node(node.op_type, attributes_of(node), operands, met)
    return values, met
