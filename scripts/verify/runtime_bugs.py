"""The bugs in runtime_bugs.yaml, each held against PyTorch and numpy. convcheck plays no part."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import yaml

from scripts.networks.case_folder import Array
from scripts.verify.harness import workspace
from scripts.verify.node import IR_VERSION
from scripts.verify.small_graphs import evaluate_graph

CONVERTERS = ("onnxslim", "onnxsim", "onnxscript")
PATTERN_PERIOD = 7
SHOWN = 6
LONGEST_MESSAGE = 70


@dataclass(frozen=True)
class Bug:
    """runtime_bugs.yaml describes the fields."""

    runtime: str
    says: str
    nodes: str
    tensors: dict[str, str]
    inputs: list[str] = field(default_factory=lambda: ["x"])
    outputs: list[str] = field(default_factory=lambda: ["y"])
    dynamic: bool = False
    kernel_shape: bool = True
    opset: int = 13


def read_bugs() -> list[Bug]:
    return [
        Bug(**entry) for entry in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    ]


def parse_tensor(text: str) -> Array:
    """From `[TYPE] SHAPE [= VALUES]`. Values repeat to fill the shape."""
    head, _, values = text.partition("=")
    *types, sizes = head.split()
    shape = [] if sizes == "scalar" else [int(size) for size in sizes.split("x")]
    pattern = json.loads(f"[{values}]") or range(1, PATTERN_PERIOD + 1)
    return np.resize(np.array(pattern, types[0] if types else "float32"), shape)


def build_model(bug: Bug) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The outputs are not yet declared."""
    helper, arrays = onnx.helper, {name: parse_tensor(t) for name, t in bug.tensors.items()}
    inputs = {name: arrays.pop(name) for name in bug.inputs}
    graph = onnx.parser.parse_graph(f"bug () => () {{ {bug.nodes.replace(';', ' ')} }}")
    graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in arrays.items())
    for node in graph.node:
        node.name = f"{node.op_type}_{node.output[0]}"
        if "Conv" in node.op_type and bug.kernel_shape:
            kernel = (arrays | inputs)["w"].shape[2:]
            node.attribute.append(helper.make_attribute("kernel_shape", kernel))
    graph.input.extend(declaration(bug, *item) for item in inputs.items())
    graph.output.extend(map(helper.make_empty_tensor_value_info, bug.outputs))
    opsets = [helper.make_opsetid("", bug.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION - 1), inputs


def declaration(bug: Bug, name: str, array: Array) -> onnx.ValueInfoProto:
    shape = [*array.shape[:2], *[None if bug.dynamic else size for size in array.shape[2:]]]
    element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element, shape)


def run_alone(python: str, runtime: str, model: Any, inputs: dict[str, Array]) -> list[Array] | str:
    """The runtime's outputs in a new process, or else how it failed. A refusal gives neither."""
    arguments = [f"--converter={runtime}"] if runtime in CONVERTERS else []
    script = "converter" if arguments else runtime.replace("-", "_")
    with workspace(None) as folder:
        onnx.save(model, folder / "model.onnx")
        for name, array in inputs.items():
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / f"{name}.pb")
        outputs = [f"{folder}/{output.name}.pb" for output in model.graph.output]
        given = [f"{folder}/{name}.pb" for name in inputs]
        request = {"model": f"{folder}/model.onnx", "inputs": given, "outputs": outputs}
        command = [python, f"scripts/adapters/{script}_adapter.py", *arguments]
        run = subprocess.run(command, input=json.dumps(request), text=True, capture_output=True)
        if not run.stdout:
            return f"ends with signal {-run.returncode}" if run.returncode < 0 else []
        answer = json.loads(run.stdout)
        if answer["status"] == "ok":
            return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in outputs]
    return " ".join(answer["message"].split()) if answer["status"] == "error" else []


def excerpt(values: Array, start: int) -> str:
    numbers = [f"{value + 0:.9g}" for value in values.ravel()[start : start + SHOWN].tolist()]
    shown = ["…"] * (start > 0) + numbers + ["…"] * (start + SHOWN < values.size)
    return f"{'x'.join(map(str, values.shape))} = {','.join(shown)}"


def difference(right: Array, given: Array) -> tuple[str, str] | None:
    """Both, from where they differ. The cases are exact, so a hundredth is no rounding."""
    start = 0
    if given.shape == right.shape:
        wrong = np.flatnonzero(~np.isclose(given, right, rtol=0, atol=0.01, equal_nan=True))
        if not wrong.size:
            return None
        start = int(wrong[0]) if wrong[0] >= SHOWN else 0
    return excerpt(right, start), excerpt(given, start)


@dataclass(frozen=True)
class Confirmation:
    right: str
    given: str
    corners: set[str]


def confirm(bug: Bug, python: str) -> Confirmation | None:
    model, inputs = build_model(bug)
    right, met = evaluate_graph(model, inputs)
    del model.graph.output[:]
    model.graph.output.extend(declaration(bug, *y) for y in zip(bug.outputs, right, strict=True))
    for output in model.graph.output if met else []:  # a corner leaves the sizes open
        for dimension in output.type.tensor_type.shape.dim[2:]:
            dimension.Clear()
    onnx.checker.check_model(model)
    given = run_alone(python, bug.runtime, model, inputs)
    if isinstance(given, str):
        said = given[:LONGEST_MESSAGE] + "…" * (len(given) > LONGEST_MESSAGE)
        return Confirmation(excerpt(right[0], 0), said, met)
    found = next(filter(None, map(difference, right, given)), None)
    return Confirmation(*found, met) if found else None
