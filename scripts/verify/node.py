"""One Conv or ConvTranspose node: its geometry, its value by PyTorch, and its ONNX form.

Nothing here shares code with convcheck, so agreement between the two is evidence.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch.nn import functional

from scripts.networks.case_folder import Array, store_case
from scripts.networks.graphs import build_model, declare

OPSET = 22
HIGHEST_TORCH_RANK = 3


@dataclass(frozen=True, eq=False)
class Node:
    """An operator with its operands. `attributes` has ONNX's names, and only those that are set."""

    op: str
    x: Array
    w: Array
    b: Array | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def transposed(self) -> bool:
        return self.op == "ConvTranspose"

    @property
    def rank(self) -> int:
        """The number of spatial axes."""
        return self.x.ndim - 2

    @property
    def group(self) -> int:
        return self.attributes.get("group", 1)

    @property
    def maps(self) -> int:
        """The number of output channels."""
        return self.w.shape[1] * self.group if self.transposed else self.w.shape[0]

    @property
    def same(self) -> bool:
        return self.attributes.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER")

    @property
    def strides(self) -> Array:
        return np.array(self.attributes.get("strides", [1] * self.rank))

    @property
    def dilations(self) -> Array:
        return np.array(self.attributes.get("dilations", [1] * self.rank))

    @property
    def output_padding(self) -> Array:
        return np.array(self.attributes.get("output_padding", [0] * self.rank))

    @property
    def sizes(self) -> Array:
        return np.array(self.x.shape[2:])

    @property
    def spans(self) -> Array:
        return (np.array(self.w.shape[2:]) - 1) * self.dilations + 1

    @property
    def natural_sizes(self) -> Array:
        """ConvTranspose's output sizes before any cropping."""
        return self.strides * (self.sizes - 1) + self.output_padding + self.spans

    def with_attributes(self, **changes: Any) -> Node:
        """A copy with attributes set, or removed where the value is None."""
        merged = {**self.attributes, **changes}
        kept = {name: np.asarray(v).tolist() for name, v in merged.items() if v is not None}
        return replace(self, attributes=kept)

    def astype(self, dtype: Any) -> Node:
        b = None if self.b is None else self.b.astype(dtype)
        return replace(self, x=self.x.astype(dtype), w=self.w.astype(dtype), b=b)

    def __str__(self) -> str:
        bias = "" if self.b is None else " with bias"
        return f"{self.op} x={self.x.shape} w={self.w.shape}{bias} {dict(self.attributes)}"


# --------------------------------------------------------------------- geometry


@dataclass(frozen=True, eq=False)
class Pads:
    """Signed pads per axis: Conv adds them to its input, ConvTranspose crops its output by them."""

    begin: Array
    end: Array


def split_total(node: Node, total: Array) -> Pads:
    """Shares a computed total between the ends. A negative one goes to the end."""
    upper = node.attributes.get("auto_pad") == "SAME_UPPER"
    begin = np.maximum(total // 2 if upper else total - total // 2, 0)
    return Pads(begin, total - begin)


def same_total(node: Node) -> Array:
    """The total pad that gives the size of SAME_UPPER and SAME_LOWER; it may be negative."""
    if node.transposed:
        return node.natural_sizes - node.sizes * node.strides
    return (-(-node.sizes // node.strides) - 1) * node.strides + node.spans - node.sizes


def resolve_pads(node: Node) -> Pads:
    if shape := node.attributes.get("output_shape"):
        return split_total(node, node.natural_sizes - shape[-node.rank :])
    if node.same:
        total = same_total(node)
        return split_total(node, total if node.transposed else np.maximum(total, 0))
    pads = np.array(node.attributes.get("pads", [0] * 2 * node.rank))
    return Pads(pads[: node.rank], pads[node.rank :])


def output_sizes(node: Node, pads: Pads) -> Array:
    if node.transposed:
        return node.natural_sizes - pads.begin - pads.end
    return (node.sizes + pads.begin + pads.end - node.spans) // node.strides + 1


def corners(node: Node) -> set[str]:
    """The ids of the unclear corners of the specification that the node is on."""
    shape = node.attributes.get("output_shape")
    found = {
        "empty-auto-pad": node.attributes.get("auto_pad") == "",
        "same-with-dilation": node.same and any(node.dilations > 1),
        "output-padding-over-stride": any(node.output_padding >= node.strides),
    }
    if shape:
        total = node.natural_sizes - shape[-node.rank :]
        found["output-shape-odd-total"] = any((total > 0) & (total % 2 == 1))
        added = node.output_padding - total
        found["output-shape-too-large"] = any((total < 0) & (added >= node.strides))
        found["output-shape-with-batch"] = len(shape) > node.rank
    elif node.same and node.transposed:
        found["same-short-kernel"] = any(node.spans < node.strides)
        found["same-with-output-padding"] = any(node.output_padding > 0)
    elif node.same:
        found["same-negative-total"] = any(same_total(node) < 0)
    return {name for name, present in found.items() if present}


# ------------------------------------------------------------------- evaluation


def pad_signed(values: Array, begin: Array, end: Array, mode: Any = "constant") -> Array:
    """Pads the spatial axes in one of numpy's modes; a negative pad crops."""
    growth = zip(np.maximum(begin, 0), np.maximum(end, 0), strict=True)
    padded = np.pad(values, [(0, 0), (0, 0), *growth], mode)
    stops = np.array(padded.shape[2:]) + np.minimum(end, 0)
    return padded[(slice(None), slice(None), *map(slice, np.maximum(-begin, 0), stops))]


def torch_conv(node: Node, **options: Any) -> Array:
    """PyTorch's own operator on the node's operands, strides, dilations and group."""
    name = f"conv_transpose{node.rank}d" if node.transposed else f"conv{node.rank}d"
    operands = [None if v is None else torch.tensor(v.copy()) for v in (node.x, node.w, node.b)]
    options.update(stride=node.strides.tolist(), dilation=node.dilations.tolist())
    return getattr(functional, name)(*operands, groups=node.group, **options).numpy()


def unpadded(node: Node) -> Array:
    """The output without pads, output_padding or bias."""
    node = replace(node, b=None).with_attributes(output_padding=None)
    if node.rank <= HIGHEST_TORCH_RANK:
        return torch_conv(node)
    # PyTorch has no higher rank: loop over the first axis, with a conv of the others inside.
    none = np.zeros(node.rank, int)
    sizes = output_sizes(node, Pads(none, none))
    wide = node.astype(np.promote_types(node.x.dtype, np.float32))  # as runtimes accumulate
    inner = wide.with_attributes(strides=node.strides[1:], dilations=node.dilations[1:])
    y = np.zeros((len(node.x), node.maps, *sizes), wide.x.dtype)
    for step, tap in np.ndindex(node.sizes[0] if node.transposed else sizes[0], node.w.shape[2]):
        reached = step * node.strides[0] + tap * node.dilations[0]
        source, target = (step, reached) if node.transposed else (reached, step)
        y[:, :, target] += unpadded(replace(inner, x=wide.x[:, :, source], w=wide.w[:, :, tap]))
    return y.astype(node.x.dtype)


def per_channel(node: Node, values: Array) -> Array:
    """One value for each output channel, shaped to broadcast over the output."""
    return values.reshape(-1, *[1] * node.rank)


def evaluate_with_pads(node: Node, pads: Pads, border: str = "constant") -> Array:
    """The output under any pads, in the operands' type. `border` is a mode of numpy.pad."""
    if node.transposed:
        y = pad_signed(unpadded(node), -pads.begin, node.output_padding - pads.end)
    else:
        y = unpadded(replace(node, x=pad_signed(node.x, pads.begin, pads.end, border)))
    return y if node.b is None else y + per_channel(node, node.b)


def evaluate(node: Node) -> Array:
    """The node's output, computed by PyTorch in the operands' type (not bfloat16).

    Where PyTorch can express the node, it also does the padding, the sizes and the bias.
    """
    pads = resolve_pads(node)
    symmetric = all(pads.begin == pads.end) and all(pads.begin >= 0)
    if node.rank > HIGHEST_TORCH_RANK or not symmetric or any(node.output_padding >= node.strides):
        return evaluate_with_pads(node, pads)
    extra = {"output_padding": node.output_padding.tolist()} if node.transposed else {}
    return torch_conv(node, padding=pads.begin.tolist(), **extra)


# -------------------------------------------------------------------- ONNX form


def to_model(node: Node, opset: int = OPSET) -> onnx.ModelProto:
    """A model from input "x" to output "y", of unstated sizes, through a node named "conv"."""
    weights = {"w": node.w} if node.b is None else {"w": node.w, "b": node.b}
    conv = onnx.helper.make_node(node.op, ["x", *weights], ["y"], "conv", **node.attributes)
    y = declare("y", node.x.dtype, [None] * node.x.ndim)
    return build_model([conv], {"x": node.x}, weights, [y], opset)


def write_case(folder: Path, node: Node, y: Array) -> None:
    """Writes a case folder that stores `y`, rounded to the node's type, as its output."""
    store_case(folder, to_model(node), {"x": node.x}, {"y": y.astype(node.x.dtype)})
