"""Builds ONNX models from nodes and arrays, and reads and changes their attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

from scripts.networks.case_folder import Tensors

LAST_IR_WITH_WEIGHTS_AS_INPUTS = 3


def declare(
    name: str, dtype: npt.DTypeLike, shape: Sequence[int | None] | None = None
) -> onnx.ValueInfoProto:
    """None leaves a size, or the whole shape, open."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def build_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Tensors,
    constants: Tensors,
    outputs: Sequence[onnx.ValueInfoProto],
    opset: int,
    ir_version: int | None = None,
) -> onnx.ModelProto:
    """The inputs are declared like their arrays. By default, in the oldest format for the opset."""
    opsets = [helper.make_opsetid("", opset)]
    ir_version = ir_version or helper.find_min_ir_version_for(opsets)
    opsets += [helper.make_opsetid(name, 1) for name in sorted({n.domain for n in nodes} - {""})]
    if ir_version <= LAST_IR_WITH_WEIGHTS_AS_INPUTS:
        inputs = {**inputs, **constants}
    graph = helper.make_graph(
        nodes,
        "graph",
        [declare(name, value.dtype, value.shape) for name, value in inputs.items()],
        outputs,
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


def parse_nodes(text: str) -> list[onnx.NodeProto]:
    """From ONNX's textual syntax, as in `y = Conv<group=2>(x, w)`."""
    return list(onnx.parser.parse_graph(f"graph () => () {{ {text} }}").node)


def name_of(node: onnx.NodeProto) -> str:
    """What convcheck calls the node."""
    return node.name or node.output[0]


def is_narrow(model: onnx.ModelProto) -> bool:
    """Whether it stores weights in 16 or 8 bits."""
    narrow = (onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
    return any(tensor.data_type in narrow for tensor in model.graph.initializer)


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    values = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    return {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}


def set_attributes(node: onnx.NodeProto, **changes: Any) -> None:
    """A value of None removes the attribute."""
    kept = [a for a in node.attribute if a.name not in changes]
    kept += [helper.make_attribute(name, v) for name, v in changes.items() if v is not None]
    node.ClearField("attribute")
    node.attribute.extend(kept)
