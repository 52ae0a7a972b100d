"""Inner tensors of a run, as runtimes and hooks dump them."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from scripts.networks.case_folder import Array, Tensors, inner_values


def onnxruntime_dump(model: onnx.ModelProto, inputs: Tensors) -> dict[str, Array]:
    """Every value that a node gives."""
    nodes = (node for node in model.graph.node if node.op_type != "Constant")
    return inner_values(model, inputs, (name for node in nodes for name in node.output))


@torch.no_grad()
def pytorch_dump(net: nn.Module, x: Tensor, as_stored: bool) -> tuple[list[Array], list[Array]]:
    """What each module gives, and the outputs. `as_stored` orders the axes as memory does."""
    seen: list[Array] = []

    def keep(_module: nn.Module, _args: object, y: object) -> None:
        if isinstance(y, Tensor):
            order = np.argsort(np.negative(y.stride()), kind="stable") if as_stored else None
            seen.append(y.numpy().transpose(range(y.ndim) if order is None else order).copy())

    handles = [module.register_forward_hook(keep) for module in net.modules()]
    result = net(x)
    for handle in handles:
        handle.remove()
    return seen, [y.numpy() for y in (result if isinstance(result, tuple) else (result,))]


def litert_dump(model: onnx.ModelProto, x: Array) -> tuple[list[Array], list[Array]]:
    """All that LiteRT holds after a run of onnx2tf's channels-last translation, and the outputs."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
    from onnx2tf.onnx2tf import convert

    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        convert(
            f"{folder}/model.onnx",
            output_folder_path=folder,
            not_use_onnxsim=True,
            not_use_opname_auto_generate=True,
            non_verbose=True,
        )
        interpreter = Interpreter(
            model_content=Path(folder, "model_float32.tflite").read_bytes(),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            experimental_preserve_all_tensors=True,
        )
    interpreter.allocate_tensors()
    source, sink = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    interpreter.set_tensor(source["index"], np.moveaxis(x, 1, -1))
    interpreter.invoke()
    named = (detail["index"] for detail in interpreter.get_tensor_details() if detail["name"])
    y = interpreter.get_tensor(sink["index"])
    return [interpreter.get_tensor(index) for index in named], [np.moveaxis(y, -1, 1)]


def counterparts(dump: Sequence[Array], values: Tensors) -> list[set[str]]:
    """For each tensor of a right run, the values that it equals in some layout."""

    def moments(tensor: Array) -> Array:
        wide = tensor.astype(np.float64)
        return np.array([np.abs(wide).mean(), wide.std()])

    known = {name: (v.size, moments(v)) for name, v in values.items() if np.size(v) > 1}
    found = []
    for tensor in dump:
        size, own = tensor.size, moments(tensor) if tensor.size else 0
        rtol = 100 * np.finfo(np.float32).eps if tensor.dtype != np.float16 else 1e-3
        found.append(
            {n for n, (s, m) in known.items() if s == size and np.allclose(own, m, rtol, 0)}
        )
    return found
