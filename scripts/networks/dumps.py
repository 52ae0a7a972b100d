"""Inner tensors of a run, as runtimes and hooks dump them, and faults that have no cause."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from scripts.networks.case_folder import Array, Tensors, run_onnxruntime

Fault = Callable[[Array, np.random.Generator], Array]

WEIGHT_INPUT = {"Conv": 1, "ConvTranspose": 1, "ConvInteger": 1, "QLinearConv": 3}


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


# What becomes of a conv's weights. The last leaves nothing in common with the right output.
FAULTS: dict[str, Fault] = {f.__name__: f for f in (nudged, partly_lost, one_wrong, scrambled)}


def weight_reader(model: onnx.ModelProto, conv: onnx.NodeProto) -> tuple[onnx.NodeProto, int]:
    """The node that reads the conv's stored weights, and their position among its inputs."""
    position = WEIGHT_INPUT[conv.op_type]
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and conv.input[position] in node.output:
            return node, 0
    return conv, position


def convs_with_own_weights(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    constants = {tensor.name for tensor in model.graph.initializer}
    readers = ((n, *weight_reader(model, n)) for n in model.graph.node if n.op_type in WEIGHT_INPUT)
    return [conv for conv, reader, position in readers if reader.input[position] in constants]


def spoil(w: Array, node: str, fault: str, seed: int) -> Array:
    """The same for a node and a seed, whichever other faults there are."""
    return FAULTS[fault](w, np.random.default_rng([seed, *node.encode()]))


def with_faults(
    model: onnx.ModelProto, faults: Iterable[tuple[str, str]], seed: int
) -> onnx.ModelProto:
    """A copy in which each named conv has weights with that fault."""
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, fault in faults:
        conv = next(node for node in changed.graph.node if node.name == name)
        node, position = weight_reader(changed, conv)
        w = numpy_helper.to_array(constants[node.input[position]])
        node.input[position] = f"{name}_weights"
        wrong = spoil(w.astype(np.float64), name, fault, seed)
        if w.dtype.kind != "f":
            wrong = np.clip(wrong.round(), np.iinfo(w.dtype).min, np.iinfo(w.dtype).max)
        tensor = numpy_helper.from_array(wrong.astype(w.dtype), node.input[position])
        changed.graph.initializer.append(tensor)
    return changed


def onnxruntime_dump(model: onnx.ModelProto, inputs: Tensors) -> dict[str, Array]:
    """Every value that a node gives."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    listed = {value.name for value in model.graph.output}
    nodes = (node for node in model.graph.node if node.op_type != "Constant")
    names = [name for node in nodes for name in node.output if name and name not in listed]
    exposed.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    return run_onnxruntime(exposed, inputs, optimise=False)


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
