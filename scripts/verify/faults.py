"""Faults in whole networks. Each edits a `Draft` and says which explanations would be true.

A fault that finds no place in the network raises `NoPlace`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
from numpy.random import Generator

from scripts.networks.case_folder import Array
from scripts.networks.graphs import attributes_of, set_attributes
from scripts.networks.real_inputs import PREPROCESSING
from scripts.networks.weights import WEIGHT_INPUT, flipped
from scripts.verify.harness import Truth
from scripts.verify.misreadings import CAUSES, Reading, variants
from scripts.verify.network import (
    Draft,
    NoPlace,
    one_of,
    rearranges_input,
)

Fault = Callable[[Generator, Draft], Truth]

LAYOUT = ("kernel-flipped", "kernel-transposed", "weights-in-out-swapped", "weights-channels-last")
# No model holds these in a form that could be undone.
RUNTIME_ONLY = ("group-offset-lost", "dilation-ignored", "pad-mode", "input-channels-last")
# A shifted window may have a more telling name.
SHIFTS = ["odd-pad-side", "axes-mixed-up", *(c for c in CAUSES if c.startswith(("pads", "same")))]
ACTIVATIONS = ("Relu", "LeakyRelu", "HardSwish", "PRelu", "Gelu")
NORMS = ("BatchNormalization", "LayerNormalization", "InstanceNormalization")
VALUES_PER_UNKNOWN = 4  # with fewer, a fitted cause would fit other faults too


def some_of(rng: Generator, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """One node or, a third of the time, all of them."""
    one = one_of(rng, nodes)
    return nodes if rng.random() < 1 / 3 else [one]


def truth(cause: str, nodes: list[onnx.NodeProto], detail: object = "") -> Truth:
    return Truth([cause], [node.name for node in nodes], str(detail))


# ------------------------------------------------------------------------ convs


def is_plantable(right: Reading, wrong: Reading, in_model: bool) -> bool:
    """Whether the reading changes the node, keeps its size, and can be written into the model."""
    a, b = right.node, wrong.node
    ends = np.concatenate([wrong.pads.begin, wrong.pads.end])
    if any(wrong.sizes != right.sizes) or any(abs(wrong.pads.begin - right.pads.begin) > 1):
        return False
    if any(ends < 0) and (a.transposed or in_model):
        return False
    if wrong.border != "constant":
        return bool(ends.any())
    same_bias = a.b is None or (b.b is not None and np.array_equal(a.b, b.b))
    same_taps = all(wrong.pads.begin == right.pads.begin) and all(a.spans == b.spans)
    return rearranges_input(wrong) or not (np.array_equal(a.w, b.w) and same_bias and same_taps)


def misread_conv(cause: str, rng: Generator, d: Draft) -> Truth:
    if d.in_model and cause in RUNTIME_ONLY:
        raise NoPlace
    name = one_of(rng, list(d.network.sites))
    right = d.network.reading(name)
    wrong = one_of(rng, [v for v in variants(cause, right) if is_plantable(right, v, d.in_model)])
    d.rewrite(name, wrong)
    causes = SHIFTS if cause == "pads-shifted" else [cause]
    if cause in LAYOUT:  # on a 1x1 kernel, two of them coincide
        weights = [(c, v.node.w) for c in LAYOUT for v in variants(c, right)]
        causes = sorted({c for c, w in weights if np.array_equal(w, wrong.node.w)})
    return Truth(causes, [name, *({d.network.source(name)} & d.inputs.keys())])


def flip(d: Draft, convs: list[str]) -> Truth:
    for name, w in (d.network.kernels[conv] for conv in convs):
        d.rename(name, d.constant(flipped(w)))
    return Truth(["kernel-flipped"], convs)


def flip_everywhere(_: Generator, d: Draft) -> Truth:
    convs = [node.name for node in d.nodes(*WEIGHT_INPUT)]
    return replace(flip(d, list(d.network.kernels)), nodes=convs)


def fittable_conv(rng: Generator, d: Draft, unknowns: int) -> tuple[str, Reading]:
    """A conv with a bias, and few enough channels for the outputs to decide their `unknowns`."""
    name = one_of(rng, list(d.network.sites))
    right = d.network.reading(name)
    if right.node.b is None or right.node.maps * unknowns * VALUES_PER_UNKNOWN > d.network.freedom:
        raise NoPlace
    return name, right


def wrong_bias(cause: str, rng: Generator, d: Draft) -> Truth:
    name, right = fittable_conv(rng, d, 1)
    d.rewrite(name, variants(cause, right)[0])
    if d.in_model:
        return Truth([cause, "bias-extra"], d.network.summands(name))
    return Truth([cause], [name])


def wrong_fold(rng: Generator, d: Draft) -> Truth:
    """A BatchNorm is folded in once more, or with an epsilon of 1e-3 for 1e-5."""
    name, right = fittable_conv(rng, d, 2)
    node, how = right.node, one_of(rng, ["twice", "epsilon"])
    variance, mean = rng.uniform(0.05, 1, node.maps), rng.normal(0, 0.3, node.maps)
    scale = np.sqrt((variance + 1e-5) / (variance + 1e-3)) if how == "epsilon" else variance + 0.5
    w = node.w * scale.reshape(-1, *[1] * (node.rank + (not node.transposed)))
    assert node.b is not None
    b = (node.b - mean) * scale + mean
    d.rewrite(name, right.operands(w=w.astype(np.float32), b=b.astype(np.float32)))
    return Truth(["channels-rescaled"], [name], how)


def saturate(rng: Generator, d: Draft) -> Truth:
    """Neighbouring products, in channels-last order, are summed in 16 bits."""
    nodes = some_of(rng, [] if d.in_model else d.nodes("QLinearConv"))
    for node in nodes:
        x, x_scale, zero, w, w_scale, _, y_scale, y_zero, b = d.values(list(node.input))
        border = [(0, 0), (0, 0), *[(w.shape[2] // 2,) * 2] * 2]
        x = np.pad(x.astype(np.int32), border, constant_values=zero)
        windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
        products = np.einsum("ncyxij,mcij->nyxmijc", windows, w.astype(np.int32))
        products = products.reshape(*products.shape[:4], -1)
        pairs = np.add.reduceat(products, np.arange(0, w[0].size, 2), axis=-1)
        sums = pairs.clip(-(2**15), 2**15 - 1).sum(-1) - int(zero) * w.sum((1, 2, 3)) + b
        y = (np.rint(sums * (x_scale * w_scale / y_scale)) + y_zero).clip(0, 255).astype(np.uint8)
        d.become(node, "Identity", [d.constant(np.moveaxis(y, -1, 1))])
    return truth("products-saturated", nodes)


# ----------------------------------------------------------- inputs and outputs


def photograph(d: Draft) -> tuple[str, Array]:
    """The name of the input's preprocessing, and its pixels from 0 to 1."""
    x = d.inputs["input"]
    if x.ndim != 4:
        raise NoPlace
    name = "imagenet" if x.min() < 0 else "unit"
    mean, deviation = PREPROCESSING[name]
    return name, x * deviation + mean


def rescale_input(rng: Generator, d: Draft) -> Truth:
    own, pixels = photograph(d)
    how = one_of(rng, [*(n for n in PREPROCESSING if n != own), "twice", "arbitrary"])
    x: Array
    if how == "arbitrary":
        x = pixels * rng.uniform(0.5, 4, (3, 1, 1)) - rng.uniform(0, 1, (3, 1, 1))
    else:
        mean, deviation = PREPROCESSING["imagenet" if how == "twice" else how]
        x = ((d.inputs["input"] if how == "twice" else pixels) - mean) / deviation
    d.inputs["input"] = x.astype(np.float32)
    return Truth(["input-rescaled"], ["input"], f"{how} for {own}")


def divide_by_256(_: Generator, d: Draft) -> Truth:
    own, pixels = photograph(d)
    mean, deviation = PREPROCESSING[own]
    d.inputs["input"] = ((pixels * 255 / 256 - mean) / deviation).astype(np.float32)
    return Truth(["input-rescaled"], ["input"], "256 for 255")


def reverse_channels(rng: Generator, d: Draft) -> Truth:
    (own, pixels), last = photograph(d), d.producer(d.graph.output[0].name)
    is_image = d.network.values[last.output[0]].shape[1] == 3 and not d.in_model
    how = one_of(rng, ["after normalising", "before normalising", *["at both ends"] * 2 * is_image])
    mean, deviation = PREPROCESSING[own]
    x = (pixels[:, ::-1] - mean) / deviation if "before" in how else d.inputs["input"][:, ::-1]
    d.inputs["input"] = x.astype(np.float32)
    if "both" in how:
        d.append(last, "Gather", [d.constant(np.array([2, 1, 0]))], axis=1)
    first = d.readers("input")
    behind = [n for q in first if q.op_type == "QuantizeLinear" for n in d.readers(q.output[0])]
    readers = [node.name for node in (*first, *behind)]
    return Truth(["input-channels-reversed"], ["input", *readers, *d.network.outputs], how)


def swap_outputs(_: Generator, d: Draft) -> Truth:
    if len(d.graph.output) != 2:
        raise NoPlace
    a, b = (d.producer(value.name) for value in d.graph.output)
    a.output[0], b.output[0] = b.output[0], a.output[0]
    return Truth(["outputs-swapped"], list(d.network.outputs))


def output_activation(rng: Generator, d: Draft) -> Truth:
    name = one_of(rng, list(d.network.outputs))
    last = d.producer(name)
    if last.op_type in ("Softmax", "Sigmoid") and rng.random() < 0.7:
        detail = f"no {last.op_type}"
        d.skip(last)
    elif (detail := one_of(rng, ["Softmax", "Sigmoid"])) == "Sigmoid":
        d.append(last, "Sigmoid")
    else:
        d.append(last, "Softmax", axis=-1 if d.network.values[name].ndim == 3 else 1)
    return Truth(["output-activation"], [name], detail)


# -------------------------------------------------------------- other operators


def toggle(cause: str, attribute: str, types: tuple[str, ...], rng: Generator, d: Draft) -> Truth:
    node = one_of(rng, d.nodes(*types))
    set_attributes(node, **{attribute: int(not attributes_of(node).get(attribute, 0))})
    return truth(cause, [node])


def pool_same(rng: Generator, d: Draft) -> Truth:
    pools = [n for n in d.nodes("MaxPool") if any(attributes_of(n).get("pads", []))]
    node = one_of(rng, pools)
    set_attributes(node, pads=None, dilations=None, auto_pad="SAME_UPPER")
    return Truth(SHIFTS, [node.name])


def resize_coordinates(rng: Generator, d: Draft) -> Truth:
    nodes = some_of(rng, d.nodes("Resize"))
    own = attributes_of(nodes[0])
    places = ("half_pixel", "align_corners", "asymmetric")
    options = [("coordinate_transformation_mode", place) for place in places]
    if own["mode"] == "nearest":
        options += [("nearest_mode", "round_prefer_ceil"), ("nearest_mode", "ceil")]
    name, value = one_of(rng, [(k, v) for k, v in options if own.get(k) != v])
    for node in nodes:
        set_attributes(node, **{name: value})
    return truth("resize-coordinates", nodes, value)


def resize_mode(rng: Generator, d: Draft) -> Truth:
    nodes = some_of(rng, d.nodes("Resize"))
    own, (x, y) = attributes_of(nodes[0])["mode"], (nodes[0].input[0], nodes[0].output[0])
    options: list[dict[str, object]] = [
        {"mode": mode} for mode in ("nearest", "linear", "cubic") if mode != own
    ]
    if own == "cubic":
        options.append({"cubic_coeff_a": -0.5})
    if d.network.values[y].size < d.network.values[x].size and d.opset >= 18:
        options.append({"antialias": 1})
    change = one_of(rng, options)
    for node in nodes:
        set_attributes(node, **change)
    return truth("resize-mode", nodes, f"{change} for {own}")


def depth_order(rng: Generator, d: Draft) -> Truth:
    node = one_of(rng, d.nodes("DepthToSpace"))
    set_attributes(node, mode="DCR" if attributes_of(node).get("mode") == "CRD" else "CRD")
    return truth("depth-to-space-order", [node])


def softmax_axis(rng: Generator, d: Draft) -> Truth:
    node = one_of(rng, d.nodes("Softmax"))
    shape, own = d.network.values[node.input[0]].shape, attributes_of(node).get("axis", -1)
    axis = one_of(rng, [a for a, size in enumerate(shape) if a != own % len(shape) and size > 1])
    set_attributes(node, axis=axis)
    return truth("softmax-axis", [node], axis)


def norm_epsilon(rng: Generator, d: Draft) -> Truth:
    nodes = some_of(rng, d.nodes(one_of(rng, NORMS)))
    own = attributes_of(nodes[0]).get("epsilon", 1e-5)
    epsilon = one_of(rng, [e for e in (1e-12, 1e-6, 1e-5, 1e-3) if abs(e - own) > 5e-4])
    for node in nodes:
        set_attributes(node, epsilon=epsilon)
    return truth("norm-epsilon", nodes, f"{epsilon} for {own:.0e}")


def batch_statistics(rng: Generator, d: Draft) -> Truth:
    nodes = some_of(rng, d.nodes("BatchNormalization"))
    for node in nodes:
        set_attributes(node, training_mode=1)
        node.output.extend([f"{node.name}.mean", f"{node.name}.variance"])
    return truth("batch-statistics", nodes)


def approximate_gelu(rng: Generator, d: Draft) -> Truth:
    """Where the graph has no Gelu, it is spelled as PyTorch does; any of its nodes may be named."""
    form, names = one_of(rng, ["tanh", "sigmoid"]), []
    for node in some_of(rng, d.nodes("Gelu", "Erf")):
        if node.op_type == "Gelu" and form == "tanh":
            set_attributes(node, approximate="tanh")
            names.append(node.name)
            continue
        chain = [node]
        if node.op_type == "Erf":  # Div, Erf, Add, Mul, Mul
            chain.insert(0, d.producer(node.input[0]))
            for _ in range(3):
                chain += d.readers(chain[-1].output[0])
        names += [link.name for link in chain]
        x, last = chain[0].input[0], chain[-1]
        first, *steps = {
            "sigmoid": [("Mul", 1.702), ("Sigmoid", None), ("Mul", x)],
            "tanh": [
                *[("Mul", x), ("Mul", x), ("Mul", 0.044715), ("Add", x)],
                *[("Mul", (2 / np.pi) ** 0.5), ("Tanh", None), ("Add", 1), ("Mul", x)],
                ("Mul", 0.5),
            ],
        }[form]
        d.become(last, first[0], [x, *d.operand(first[1])])
        for op, value in steps:
            last = d.append(last, op, d.operand(value))
            names.append(last.name)
    return Truth(["gelu-approximation"], names, form)


def swap_operands(rng: Generator, d: Draft) -> Truth:
    nodes = d.nodes(one_of(rng, ["Sub", "Div", "Concat"]))
    node = one_of(rng, [n for n in nodes if all(d.network.values[x].ndim > 2 for x in n.input)])
    node.input.reverse()
    return truth("operands-swapped", [node], node.op_type)


def skip_node(rng: Generator, d: Draft) -> Truth:
    """A model that lacks the node can only name its neighbours."""
    values = d.network.values
    sums = [n for n in d.nodes("Add") if values[n.input[0]].shape == values[n.input[1]].shape]
    node = one_of(rng, one_of(rng, [d.nodes(*ACTIVATIONS), sums, d.nodes("BatchNormalization")]))
    result = truth("node-skipped", [node], node.op_type)
    kept = max(node.input, key=d.position) if node.op_type == "Add" else node.input[0]
    if d.in_model:
        dropped = [x for x in node.input if x != kept]
        if node.op_type in ("PRelu", "Add") and len(d.readers(dropped[0])) == 1:
            raise NoPlace  # the slopes, or the other branch, would be gone from the model
        result.nodes[:] = [n.name for n in (d.producer(kept), *d.readers(node.output[0]))]
        if node.op_type == "BatchNormalization":
            if values[kept].shape[1] * 2 * VALUES_PER_UNKNOWN > d.network.freedom:
                raise NoPlace
            result.causes.append("channels-rescaled")
    d.skip(node, kept)
    return result


# -------------------------------------------------------- faults with no cause


def disturb(rng: Generator, d: Draft, nodes: list[onnx.NodeProto], size: float) -> Truth:
    for node in nodes:
        w = d.network.values[node.input[1]]
        node.input[1] = d.constant(w + size * w.std() * rng.standard_normal(w.shape, np.float32))
    return Truth([], [node.name for node in nodes], f"{size:.0e}")


def weight_noise(rng: Generator, d: Draft) -> Truth:
    return disturb(rng, d, [one_of(rng, d.nodes("Conv"))], 10 ** rng.uniform(-4.5, 0.5))


def other_checkpoint(rng: Generator, d: Draft) -> Truth:
    return disturb(rng, d, d.nodes("Conv", "ConvTranspose", "Gemm"), 10 ** rng.uniform(-5, 0))


def other_activation(rng: Generator, d: Draft) -> Truth:
    nodes = some_of(rng, d.nodes(*ACTIVATIONS))
    op = one_of(rng, ["Relu", "LeakyRelu", "HardSwish", "Elu", "Softplus", "Tanh", "Selu"])
    for node in nodes:
        d.become(node, op, node.input[:1])
    return Truth([], [node.name for node in nodes], op)


def other_input(rng: Generator, d: Draft) -> Truth:
    x, how = d.inputs["input"], one_of(rng, ["mirrored", "rolled", "noisy", "noisy", "bent"])
    noise = 10 ** rng.uniform(-4, 0) * rng.standard_normal(x.shape, np.float32)
    others = {"mirrored": x[..., ::-1], "rolled": np.roll(x, 11, -1), "noisy": x + noise}
    low, power = min(x.min(), 0), np.float32(1 + 10 ** rng.uniform(-3, 0))
    others["bent"] = low + np.ptp(x) * ((x - low) / np.ptp(x)) ** power
    d.inputs["input"] = others[how].copy()
    return Truth([], ["input"], how)


CONV_FAULTS: dict[str, Fault] = {
    **{cause: partial(misread_conv, cause) for cause in (*LAYOUT, "pads-shifted", *RUNTIME_ONLY)},
    **{cause: partial(wrong_bias, cause) for cause in ("bias-dropped", "bias-repeated")},
    "channels-rescaled": wrong_fold,
    "kernel-flipped-everywhere": flip_everywhere,
}
LISTED: dict[str, Fault] = CONV_FAULTS | {
    "input-rescaled": rescale_input,
    "input-rescaled-256": divide_by_256,
    "input-channels-reversed": reverse_channels,
    "outputs-swapped": swap_outputs,
    "output-activation": output_activation,
    "pool-ceil-mode": partial(toggle, "pool-ceil-mode", "ceil_mode", ("MaxPool", "AveragePool")),
    "pool-counts-padding": partial(
        toggle, "pool-counts-padding", "count_include_pad", ("AveragePool",)
    ),
    "pool-pads": pool_same,
    "resize-coordinates": resize_coordinates,
    "resize-mode": resize_mode,
    "depth-to-space-order": depth_order,
    "softmax-axis": softmax_axis,
    "norm-epsilon": norm_epsilon,
    "batch-statistics": batch_statistics,
    "gelu-approximation": approximate_gelu,
    "operands-swapped": swap_operands,
    "node-skipped": skip_node,
    "products-saturated": saturate,
}
UNLISTED: dict[str, Fault] = {
    "weight-noise": weight_noise,
    "other-checkpoint": other_checkpoint,
    "other-activation": other_activation,
    "other-input": other_input,
}
