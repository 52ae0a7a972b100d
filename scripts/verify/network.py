"""An ONNX network whose conv nodes can be read as `Node`s and rewritten under a wrong reading."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from scripts.networks.case_folder import MODEL, Array, read_tensors, run_onnxruntime
from scripts.verify.misreadings import Reading
from scripts.verify.node import Node, pad_signed, resolve_pads


@dataclass(frozen=True)
class Site:
    """A conv's place in the graph, and that of the Pad that counts as its padding."""

    conv: int
    pad: int | None


def attributes_of(node: onnx.NodeProto) -> dict[str, object]:
    values = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    return {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}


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
        node.name or node.output[0]: Site(
            index, zero_pads.get(node.input[0]) if node.op_type == "Conv" else None
        )
        for index, node in enumerate(graph.node)
        if node.op_type in ("Conv", "ConvTranspose")
    }


class Network:
    """The model of a case folder, with the operands that its convs meet on the stored inputs."""

    def __init__(self, folder: Path) -> None:
        self.model = onnx.load(folder / MODEL)
        self.inputs = read_tensors(folder, "input")
        self.outputs = read_tensors(folder, "output")
        self.sites = find_sites(self.model.graph)
        probe = copy.deepcopy(self.model)
        places = [i for s in self.sites.values() for i in (s.conv, s.pad) if i is not None]
        wanted = {name for index in places for name in probe.graph.node[index].input if name}
        extra = sorted(wanted - self.outputs.keys())
        probe.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, extra))
        self.values = run_onnxruntime(probe, self.inputs, optimise=False)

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

    def rewritten(self, readings: Mapping[str, Reading]) -> onnx.ModelProto:
        """A model that computes the named convs under these readings."""
        model = copy.deepcopy(self.model)
        # From the back, so that an inserted node moves no site that is still to come.
        for name in sorted(readings, key=lambda name: -self.sites[name].conv):
            rewrite(model.graph, self.sites[name], readings[name])
        read = {name for node in model.graph.node for name in node.input}
        read |= {value.name for value in model.graph.input}
        for index in reversed(range(len(model.graph.initializer))):
            if model.graph.initializer[index].name not in read:
                del model.graph.initializer[index]
        return model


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
    conv.attribute.extend(onnx.helper.make_attribute(*item) for item in explicit.attributes.items())
