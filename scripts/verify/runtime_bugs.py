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
from scripts.networks.graphs import build_model, declare, parse_nodes, set_attributes
from scripts.verify.harness import workspace
from scripts.verify.small_graphs import evaluate_nodes

CONVERTERS = ("onnxslim", "onnxsim", "onnxscript")
IR_VERSION = 9  # which every runtime reads, and in which weights are no inputs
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


def model_of(bug: Bug) -> tuple[onnx.ModelProto, dict[str, Array], list[Array], set[str]]:
    """Also its inputs, its right outputs, and the corners that those rest on."""
    arrays = {name: parse_tensor(text) for name, text in bug.tensors.items()}
    nodes = parse_nodes(bug.nodes.replace(";", " "))
    for node in nodes:
        node.name = f"{node.op_type}_{node.output[0]}"
        if "Conv" in node.op_type and bug.kernel_shape:
            set_attributes(node, kernel_shape=arrays["w"].shape[2:])
    values, met = evaluate_nodes(nodes, arrays)
    inputs = {name: arrays.pop(name) for name in bug.inputs}
    right = [values[name] for name in bug.outputs]
    outputs = [declare(name, values[name].dtype, values[name].shape) for name in bug.outputs]
    model = build_model(nodes, inputs, arrays, outputs, bug.opset, IR_VERSION)
    graph = model.graph  # a corner leaves the outputs' sizes open
    for value in (*graph.input, *graph.output) if bug.dynamic else graph.output if met else ():
        for dimension in value.type.tensor_type.shape.dim[2:]:
            dimension.Clear()
    return model, inputs, right, met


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
    model, inputs, right, met = model_of(bug)
    onnx.checker.check_model(model)
    given = run_alone(python, bug.runtime, model, inputs)
    if isinstance(given, str):
        said = given[:LONGEST_MESSAGE] + "…" * (len(given) > LONGEST_MESSAGE)
        return Confirmation(excerpt(right[0], 0), said, met)
    found = next(filter(None, map(difference, right, given)), None)
    return Confirmation(*found, met) if found else None
