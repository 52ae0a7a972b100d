"""An ONNX network with the values that it computes, and drafts of it to plant faults in."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from scripts.networks.case_folder import (
    MODEL,
    Array,
    Tensors,
    inner_values,
    read_tensors,
    run_onnxruntime,
    write_data_set,
)
from scripts.networks.graphs import attributes_of, name_of, set_attributes
from scripts.networks.weights import stored_kernels
from scripts.verify.misreadings import Reading
from scripts.verify.node import Node, pad_signed, resolve_pads
from scripts.verify.sampling import pick

T = TypeVar("T")

SMALLEST_LINKED = 4096  # bytes; shapes and scales stay in the model


class NoPlace(Exception):
    """The network has no node for this fault, or does not run with it."""


def one_of(rng: np.random.Generator, choices: Sequence[T]) -> T:
    if not choices:
        raise NoPlace
    return pick(rng, choices)


@dataclass(frozen=True)
class Site:
    """A conv's place in the graph, and that of the Pad that counts as its padding."""

    conv: int
    pad: int | None


def find_sites(graph: onnx.GraphProto) -> dict[str, Site]:
    """The graph's convs, by the name that convcheck gives them."""
    readers = [name for node in graph.node for name in node.input]
    zero_pads = {
        node.output[0]: index
        for index, node in enumerate(graph.node)
        if node.op_type == "Pad"
        and attributes_of(node).keys() <= {"mode"}
        and attributes_of(node).get("mode", "constant") == "constant"
        and readers.count(node.output[0]) == 1
    }
    return {
        name_of(node): Site(index, zero_pads.get(node.input[0]) if node.op_type == "Conv" else None)
        for index, node in enumerate(graph.node)
        if node.op_type in ("Conv", "ConvTranspose")
    }


def unsigned(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same function with unsigned 8-bit weights, which onnxruntime never saturates."""
    if not any(node.op_type == "QLinearConv" for node in model.graph.node):
        return model
    model = copy.deepcopy(model)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type == "QLinearConv"):
        for position in (3, 5):  # the weights and their zero point
            levels = onnx.numpy_helper.to_array(stored[node.input[position]])
            name = node.input[position] = f"{node.name}.unsigned{position}"
            moved = (levels.astype(int) - np.iinfo(levels.dtype).min).astype(np.uint8)
            model.graph.initializer.append(onnx.numpy_helper.from_array(moved, name))
    return model


class Network:
    """A model and its inputs, which by default are those stored beside it.

    With `weights`, those go to that file, which the edited models then share.
    """

    def __init__(
        self, path: Path, inputs: Tensors | None = None, weights: Path | None = None
    ) -> None:
        self.path, self.weights = path, weights
        self.name = weights.stem if weights else path.parent.name
        self.model = onnx.load(path)
        self.inputs = read_tensors(path.parent, "input") if inputs is None else inputs
        self.sites = find_sites(self.model.graph)
        kernels = stored_kernels(self.model).items()
        self.kernels = {conv: (w.name, onnx.numpy_helper.to_array(w)) for conv, w in kernels}
        if weights:
            for tensor in self.model.graph.initializer:
                if len(tensor.raw_data) >= SMALLEST_LINKED:
                    onnx.external_data_helper.set_external_data(tensor, weights.name)
            onnx.external_data_helper.write_external_data_tensors(self.model, str(weights.parent))

    @cached_property
    def outputs(self) -> Tensors:
        return run_onnxruntime(unsigned(onnx.load(self.path)), self.inputs, optimise=False)

    @cached_property
    def values(self) -> Tensors:
        """Every operand and output."""
        names = [name for node in self.model.graph.node for name in node.input]
        return inner_values(onnx.load(self.path), self.inputs, names)

    @cached_property
    def freedom(self) -> int:
        """How many independent values the outputs hold; a classifier has only its features."""
        nodes = self.model.graph.node
        features = [self.values[n.input[0]].size for n in nodes if n.op_type == "Gemm"]
        return min([sum(y.size for y in self.outputs.values()), *features])

    def summands(self, name: str) -> list[str]:
        """The conv, and any other that feeds the same Add: their biases cannot be told apart."""
        nodes = self.model.graph.node
        convs = {nodes[site.conv].output[0]: conv for conv, site in self.sites.items()}
        sums = [[convs[x] for x in n.input if x in convs] for n in nodes if n.op_type == "Add"]
        return next((names for names in sums if name in names), [name])

    def source(self, name: str) -> str:
        """The tensor that a conv reads, before any padding."""
        site = self.sites[name]
        return self.model.graph.node[site.conv if site.pad is None else site.pad].input[0]

    def reading(self, name: str) -> Reading:
        """The right reading of a conv. Its x holds flat indices, which record any rearrangement."""
        site, graph = self.sites[name], self.model.graph
        conv, x = graph.node[site.conv], self.values[self.source(name)]
        w, b = (*(self.values[operand] for operand in conv.input[1:] if operand), None)[:2]
        assert w is not None
        node = Node(conv.op_type, np.arange(x.size).reshape(x.shape), w, b, attributes_of(conv))
        if site.pad is not None:
            own, before = resolve_pads(node), self.values[graph.node[site.pad].input[1]]
            pads = before.reshape(2, -1)[:, 2:] + np.stack([own.begin, own.end])
            node = node.with_attributes(pads=pads.ravel(), auto_pad=None)
        return Reading(node)


class Draft:
    """A copy of a network and its inputs, which becomes a case's model or its expected outputs."""

    def __init__(self, network: Network, in_model: bool) -> None:
        self.network, self.in_model = network, in_model
        self.model, self.inputs = copy.deepcopy(network.model), dict(network.inputs)
        self.graph = self.model.graph
        self.opset = next(entry.version for entry in self.model.opset_import if not entry.domain)
        self.graph.ClearField("value_info")
        for value in self.graph.output:
            value.type.tensor_type.ClearField("shape")

    def nodes(self, *types: str) -> list[onnx.NodeProto]:
        return [node for node in self.graph.node if node.op_type in types]

    def readers(self, tensor: str) -> list[onnx.NodeProto]:
        return [node for node in self.graph.node if tensor in node.input]

    def position(self, tensor: str) -> int:
        return next(i for i, node in enumerate(self.graph.node) if tensor in node.output)

    def producer(self, tensor: str) -> onnx.NodeProto:
        return self.graph.node[self.position(tensor)]

    def values(self, names: list[str]) -> list[Array]:
        values = inner_values(unsigned(self.model), self.inputs, names)
        return [values[name] for name in names]

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        return name

    def operand(self, value: Any) -> list[str]:
        """The inputs for a tensor's name, a number or None."""
        if value is None:
            return []
        return [value if isinstance(value, str) else self.constant(np.array(value, np.float32))]

    def become(self, node: onnx.NodeProto, op: str, inputs: Sequence[str]) -> None:
        node.op_type, node.input[:] = op, list(inputs)
        node.ClearField("attribute")

    def append(
        self, node: onnx.NodeProto, op: str, operands: Sequence[str] = (), **attributes: Any
    ) -> onnx.NodeProto:
        """Puts a new node between this one and its readers."""
        place, name = self.position(node.output[0]) + 1, f"{op}{len(self.graph.node)}"
        result, node.output[0] = node.output[0], f"{name}.x"
        added = onnx.helper.make_node(op, [node.output[0], *operands], [result], name, **attributes)
        self.graph.node.insert(place, added)
        return self.graph.node[place]

    def skip(self, node: onnx.NodeProto, kept: str = "") -> None:
        """Removes a node. Its readers get the input `kept`, or else the first."""
        kept, result = kept or node.input[0], node.output[0]
        old, new = (kept, result) if result in self.network.outputs else (result, kept)
        del self.graph.node[self.position(result)]
        self.rename(old, new)

    def rename(self, old: str, new: str) -> None:
        for node in self.graph.node:
            for names in (node.input, node.output):
                names[:] = [new if name == old else name for name in names]

    def rewrite(self, name: str, reading: Reading) -> None:
        rewrite(self.graph, find_sites(self.graph)[name], reading)

    def run(self) -> Tensors:
        """Drops what no output needs any more, and computes the outputs."""
        needed, nodes, weights = set(self.network.outputs), self.graph.node, self.graph.initializer
        for index in reversed(range(len(nodes))):
            if needed.isdisjoint(nodes[index].output):
                del nodes[index]
            else:
                needed.update(nodes[index].input)
        for index in reversed(range(len(weights))):
            if weights[index].name not in needed:
                del weights[index]
        folder = self.network.weights and self.network.weights.parent
        try:
            return run_onnxruntime(unsigned(self.model), self.inputs, False, folder)
        except (Fail, InvalidArgument, RuntimeException) as error:  # shapes that no longer fit
            raise NoPlace from error

    def store(self, folder: Path, outputs: Tensors) -> None:
        """Writes the case: the draft against sound outputs, or the sound model against its own."""
        network = self.network
        if not self.in_model:
            write_data_set(folder, network.inputs, outputs)
            (folder / MODEL).symlink_to(os.path.relpath(network.path, folder))
            return
        write_data_set(folder, self.inputs, network.outputs)
        for value in self.graph.output:
            for size in outputs[value.name].shape:
                value.type.tensor_type.shape.dim.add(dim_value=size)
        (folder / MODEL).write_bytes(self.model.SerializeToString())
        if network.weights:
            (folder / network.weights.name).hardlink_to(network.weights)


def rearranges_input(reading: Reading) -> bool:
    x = reading.node.x
    return reading.border != "constant" or not np.array_equal(x.ravel(), np.arange(x.size))


def rewrite(graph: onnx.GraphProto, site: Site, reading: Reading) -> None:
    """Edits weights and attributes where that is enough; otherwise gathers the input anew."""
    conv, node, pads = graph.node[site.conv], reading.node, reading.pads

    def constant(role: str, value: Array) -> str:
        name = f"{conv.output[0]}.{role}"
        graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        return name

    conv.input[1:] = [constant(r, v) for r, v in (("w", node.w), ("b", node.b)) if v is not None]
    ends = np.stack([pads.begin, pads.end])
    if rearranges_input(reading) or (site.pad is None and (ends < 0).any()):
        gathered = ends if reading.border != "constant" else np.minimum(ends, 0)
        indices = pad_signed(node.x, gathered[0], gathered[1], reading.border)
        source = conv.input[0] if site.pad is None else graph.node[site.pad].input[0]
        flat, conv.input[0] = f"{conv.output[0]}.flat", f"{conv.output[0]}.x"
        steps = [
            onnx.helper.make_node("Reshape", [source, constant("all", np.array([-1]))], [flat]),
            onnx.helper.make_node("Gather", [flat, constant("indices", indices)], conv.input[:1]),
        ]
        ends -= gathered
        for step in reversed(steps):
            graph.node.insert(site.conv, step)
    elif site.pad is not None:
        graph.node[site.pad].input[1] = constant("pads", np.pad(ends, [(0, 0), (2, 0)]).ravel())
        ends *= 0
    explicit = node.with_attributes(
        pads=ends.ravel(), auto_pad=None, output_shape=None, kernel_shape=node.w.shape[2:]
    )
    conv.ClearField("attribute")
    set_attributes(conv, **explicit.attributes)
