"""Seeded random nodes that cover every attribute and every unclear corner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from scripts.networks.case_folder import Array
from scripts.verify.node import Node, output_sizes, resolve_pads

DATA_KINDS = ("zero-mean", "positive", "constant", "sparse")
LARGEST_SIZE = {1: 24, 2: 12, 3: 7, 4: 5}
LARGEST_KERNEL = {1: 7, 2: 5, 3: 3, 4: 3}

T = TypeVar("T")


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def random_values(rng: np.random.Generator, shape: Sequence[int], kind: str) -> Array:
    if kind == "positive":
        return rng.uniform(0, 1, shape)
    if kind == "constant":
        return np.full(shape, rng.uniform(0.1, 2))
    values = rng.standard_normal(shape)
    return values * (rng.random(shape) < 0.1) if kind == "sparse" else values


def random_shapes(rng: np.random.Generator, op: str, rank: int, many_channels: bool) -> Node:
    """A node of zeros with a group count that fits its channels."""
    group = pick(rng, (1, 1, 1, 2, 3, 4))
    channels, maps = (int(count) for count in rng.integers(1, 5, 2))
    if many_channels:
        channels, maps = pick(rng, (16, 33, 64, 128, 512)) // group, pick(rng, (1, 7, 16, 20))
    elif rng.random() < 0.1:  # depthwise
        group, channels, maps = int(rng.integers(2, 20)), 1, pick(rng, (1, 1, 2))
    kernel = rng.integers(1, LARGEST_KERNEL[rank] + 1, rank)
    if rng.random() < 0.3:
        kernel[:] = kernel[0]
    sizes = rng.integers(1, LARGEST_SIZE[rank] + 1, rank)
    leading = (maps * group, channels) if op == "Conv" else (channels * group, maps)
    x = np.zeros((pick(rng, (1, 1, 2, 3)), channels * group, *sizes))
    node = Node(op, x, np.zeros((*leading, *kernel)))
    return node.with_attributes(
        group=group if group > 1 else pick(rng, (None, 1)), kernel_shape=pick(rng, (None, kernel))
    )


def with_random_steps(rng: np.random.Generator, node: Node) -> Node:
    node = node.with_attributes(
        strides=rng.integers(1, 5, node.rank) if rng.random() < 0.6 else None,
        dilations=rng.integers(1, 4, node.rank) if rng.random() < 0.35 else None,
    )
    if node.transposed and rng.random() < 0.4:
        limits = np.maximum(node.strides, node.dilations)
        return node.with_attributes(output_padding=rng.integers(0, limits))
    return node


def with_random_padding(rng: np.random.Generator, node: Node) -> Node:
    if rng.random() < 0.45:
        begin, end = rng.integers(0, 4, (2, node.rank))
        pads = [*begin, *pick(rng, (begin, end, end))]
        node = node.with_attributes(pads=pads, auto_pad=pick(rng, (None,) * 6 + ("NOTSET", "")))
    else:
        modes = (None, "VALID", "SAME_UPPER", "SAME_UPPER", "SAME_LOWER", "SAME_LOWER")
        node = node.with_attributes(auto_pad=pick(rng, modes))
    if node.transposed and rng.random() < 0.25:
        shape = node.natural_sizes + rng.integers(-4, node.strides + 1)
        leading = (len(node.x), node.maps) if rng.random() < 0.15 else ()
        return node.with_attributes(output_shape=[*leading, *np.maximum(shape, 1)])
    return node


def random_node(
    rng: np.random.Generator,
    *,
    op: str | None = None,
    rank: int | None = None,
    dtype: Any = np.float32,
    data: str = "zero-mean",
    many_channels: bool = False,
) -> Node:
    """A valid node. `op` and `rank` (1 to 4) are drawn unless given; `data` is in DATA_KINDS."""
    op = op or pick(rng, ("Conv", "ConvTranspose"))
    rank = rank or int(rng.choice((1, 2, 3, 4), p=(0.3, 0.47, 0.2, 0.03)))
    while True:
        node = random_shapes(rng, op, rank, many_channels)
        node = with_random_padding(rng, with_random_steps(rng, node))
        if all(output_sizes(node, resolve_pads(node)) > 0):
            break
    x = random_values(rng, node.x.shape, data)
    w = random_values(rng, node.w.shape, "zero-mean" if data == "sparse" else data)
    b = rng.standard_normal(node.maps) if rng.random() < 0.6 else None
    terms = node.w.size // node.maps
    return replace(node, x=x, w=w / np.sqrt(terms), b=b).astype(dtype)
