"""These tests run against the installed package: `.ci/run wheel`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import pytest


@pytest.fixture
def conv_model() -> Callable[..., Any]:
    """Makes a model of one Conv with these weights, from "x" to "y"."""

    def make(weights: Any, **attributes: Any) -> Any:
        tensor = onnx.numpy_helper.from_array(np.asarray(weights), "w")
        x, y = (
            onnx.helper.make_tensor_value_info(name, tensor.data_type, [None] * len(tensor.dims))
            for name in "xy"
        )
        node = onnx.helper.make_node("Conv", ["x", "w"], ["y"], "conv", **attributes)
        graph = onnx.helper.make_graph([node], "graph", [x], [y], [tensor])
        return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 22)])

    return make
