"""Finds the weights that a model stores for its convs, and plants faults in them."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from scripts.networks.case_folder import Array
from scripts.networks.graphs import name_of

Fault = Callable[[Array, np.random.Generator], Array]

WEIGHT_INPUT = {"Conv": 1, "ConvTranspose": 1, "FusedConv": 1, "ConvInteger": 1, "QLinearConv": 3}
PASSING_ON = ("DequantizeLinear", "Cast", "Identity")


def flipped(w: Array, _: object = None) -> Array:
    return np.flip(w, tuple(range(2, w.ndim)))


def nudged(w: Array, rng: np.random.Generator) -> Array:
    return w * (1 + 2e-3 * rng.standard_normal(w.shape))


def partly_lost(w: Array, rng: np.random.Generator) -> Array:
    return np.where(rng.random(w.shape) < 0.2, 0, w)


def one_wrong(w: Array, rng: np.random.Generator) -> Array:
    changed = w.copy()
    changed.flat[rng.integers(w.size)] += 4 * np.abs(w).max()
    return changed


def scrambled(w: Array, rng: np.random.Generator) -> Array:
    return rng.permutation(w.ravel()).reshape(w.shape)


# convcheck has no cause for these. The last leaves nothing in common with the right output.
CAUSELESS: dict[str, Fault] = {f.__name__: f for f in (nudged, partly_lost, one_wrong, scrambled)}
FAULTS = CAUSELESS | {"flipped": flipped}


def stored_weights(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    """By the conv's name, quantized or not. Those that convs share are left out."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in PASSING_ON and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]]
    found = {
        name_of(node): stored[name]
        for node in model.graph.node
        if node.op_type in WEIGHT_INPUT
        and (name := node.input[WEIGHT_INPUT[node.op_type]]) in stored
    }
    readers = Counter(tensor.name for tensor in found.values())
    return {conv: tensor for conv, tensor in found.items() if readers[tensor.name] == 1}


def stored_kernels(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    """Those that are larger than 1x1, so that a flip changes them."""
    return {conv: w for conv, w in stored_weights(model).items() if max(w.dims[2:]) > 1}


def spoil(w: Array, conv: str, fault: str, seed: int) -> Array:
    """The same for a conv and a seed, whichever other faults there are."""
    return FAULTS[fault](w, np.random.default_rng([seed, *conv.encode()]))


def with_faults(
    model: onnx.ModelProto, faults: Iterable[tuple[str, str]], seed: int = 0
) -> onnx.ModelProto:
    """A copy in which each named conv has weights with that fault."""
    changed = copy.deepcopy(model)
    stored = stored_weights(changed)
    for conv, fault in faults:
        w = numpy_helper.to_array(stored[conv])
        wrong = spoil(w.astype(np.float64), conv, fault, seed)
        if w.dtype.kind in "iu":
            wrong = np.clip(wrong.round(), np.iinfo(w.dtype).min, np.iinfo(w.dtype).max)
        stored[conv].CopyFrom(numpy_helper.from_array(wrong.astype(w.dtype), stored[conv].name))
    return changed


def flipped_model(path: Path, place: float = 0.0) -> onnx.ModelProto:
    """The model with one kernel flipped: the first at 0, and the last at 1."""
    model = onnx.load(path)
    convs = list(stored_kernels(model))
    return with_faults(model, [(convs[round(place * (len(convs) - 1))], "flipped")])
