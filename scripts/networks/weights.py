"""Finds the weights that a model stores for its convs, and plants faults in them."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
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


def nested_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for attribute in (a for node in graph.node for a in node.attribute if a.HasField("g")):
        yield from nested_graphs(attribute.g)


def stored_weights(model: onnx.ModelProto, anywhere: bool = False) -> dict[str, onnx.TensorProto]:
    """By the conv's name, quantized or not.

    `anywhere` adds those in subgraphs and Constants, and those that are shared or normalised.
    """
    graphs = list(nested_graphs(model.graph)) if anywhere else [model.graph]
    nodes = [node for graph in graphs for node in graph.node]
    stored = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
    stored |= {n.output[0]: n.attribute[0].t for n in nodes if anywhere and n.op_type == "Constant"}
    passing = (n for n in nodes if n.input and (anywhere or n.op_type in PASSING_ON))
    sources = {node.output[0]: node.input[0] for node in passing}
    for loop in (node for node in nodes if node.op_type == "Loop"):
        formals = (formal.name for formal in loop.attribute[0].g.input)
        sources |= dict(zip(formals, loop.input, strict=True))

    def origin(name: str) -> str:
        return origin(sources[name]) if name in sources else name

    convs = (node for node in nodes if node.op_type in WEIGHT_INPUT)
    origins = {name_of(conv): origin(conv.input[WEIGHT_INPUT[conv.op_type]]) for conv in convs}
    readers = Counter(origins.values())
    return {
        conv: stored[name]
        for conv, name in origins.items()
        if name in stored and (anywhere or readers[name] == 1)
    }


def stored_kernels(model: onnx.ModelProto, anywhere: bool = False) -> dict[str, onnx.TensorProto]:
    """Those that are larger than 1x1, so that a flip changes them."""
    weights = stored_weights(model, anywhere)
    return {conv: w for conv, w in weights.items() if max(w.dims[2:], default=1) > 1}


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


def flip_kernel(model: onnx.ModelProto, place: float, anywhere: bool = False) -> str:
    """Flips one kernel, the first at 0 and the last at 1, and gives its conv's name."""
    kernels = list(stored_kernels(model, anywhere).items())
    conv, w = kernels[round(place * (len(kernels) - 1))]
    w.CopyFrom(numpy_helper.from_array(flipped(numpy_helper.to_array(w)), w.name))
    return conv


def flipped_model(path: Path, place: float = 0.0) -> onnx.ModelProto:
    flip_kernel(model := onnx.load(path), place)
    return model
