"""Holds what `convcheck fix` makes of other nodes against onnx.checker and onnxruntime.

A node stands between two convs. Its attributes are drawn twice: the model gets one set, and the
expected output comes from onnxruntime with the other. Integer convs get a wrong border instead.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from scripts.networks.case_folder import Array, run_onnxruntime, store_case
from scripts.networks.graphs import build_model, declare
from scripts.verify.harness import Tally, argument_parser, check, workspace
from scripts.verify.repairs import OPSETS, mistake, objection, repair
from scripts.verify.sampling import pick

CHANNELS = 8
Attributes = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    op: str
    first_opset: int
    choices: list[Attributes]
    fixed: Attributes = field(default_factory=dict)
    operands: Callable[[np.random.Generator], list[Array]] = lambda _: []
    channels: int = CHANNELS


def per_channel(count: int) -> Callable[[np.random.Generator], list[Array]]:
    return lambda rng: [rng.uniform(0.1, 1, CHANNELS).astype(np.float32) for _ in range(count)]


def scales(rng: np.random.Generator) -> list[Array]:
    return [np.zeros(0, np.float32), np.array([1, 1, *[pick(rng, [2, 3, 0.5])] * 2], np.float32)]


WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}
PADDED = WINDOW | {"pads": [1] * 4}
PADS: list[Attributes] = [
    {},
    {"pads": [1] * 4},
    {"auto_pad": "SAME_UPPER"},
    {"auto_pad": "SAME_LOWER"},
]
PLACINGS = [
    {"coordinate_transformation_mode": mode}
    for mode in ("half_pixel", "align_corners", "asymmetric")
]
MODES = [{"mode": mode} for mode in ("nearest", "linear", "cubic")]
EPSILONS = [{"epsilon": value} for value in (1e-5, 1e-3, 1e-2)]
KINDS = {
    "ceil_mode": Kind("MaxPool", 10, [{}, {"ceil_mode": 1}], WINDOW),
    "count_include_pad": Kind("AveragePool", 7, [{}, {"count_include_pad": 1}], PADDED),
    "MaxPool's pads": Kind("MaxPool", 7, PADS, WINDOW),
    "AveragePool's pads": Kind("AveragePool", 7, PADS, WINDOW),
    "coordinates": Kind("Resize", 11, PLACINGS, {"mode": "linear"}, scales),
    "mode": Kind("Resize", 11, [*MODES, {"mode": "cubic", "cubic_coeff_a": -0.5}], {}, scales),
    "blocks": Kind("DepthToSpace", 11, [{}, {"mode": "CRD"}], {"blocksize": 2}, channels=2),
    "axis": Kind("Softmax", 11, [{"axis": axis} for axis in (1, 2, 3)]),
    "BatchNorm's epsilon": Kind("BatchNormalization", 9, EPSILONS, {}, per_channel(4)),
    "InstanceNorm's epsilon": Kind("InstanceNormalization", 7, EPSILONS, {}, per_channel(2)),
    "Gelu": Kind("Gelu", 20, [{}, {"approximate": "tanh"}]),
}


def model_of(
    nodes: list[onnx.NodeProto], constants: dict[str, Array], x: Array, y_type: type, opset: int
) -> onnx.ModelProto:
    model = build_model(nodes, {"x": x}, constants, [declare("y", y_type, [None] * x.ndim)], opset)
    return onnx.shape_inference.infer_shapes(model)


def between_convs(rng: np.random.Generator, kind: Kind) -> tuple[Array, list[onnx.ModelProto]]:
    opset = pick(rng, [opset for opset in OPSETS if opset >= kind.first_opset])
    x = rng.standard_normal((1, 3, 12, 10), np.float32)
    constants: dict[str, Array] = {
        "w": rng.standard_normal((CHANNELS, 3, 3, 3), np.float32) / 5,
        "v": rng.standard_normal((4, kind.channels, 1, 1), np.float32),
    }
    operands = {f"c{i}": value for i, value in enumerate(kind.operands(rng))}
    models = []
    for index in rng.choice(len(kind.choices), 2, replace=False):
        attributes = kind.fixed | kind.choices[index]
        nodes = [
            helper.make_node("Conv", ["x", "w"], ["a"]),
            helper.make_node(kind.op, ["a", *operands], ["b"], "middle", **attributes),
            helper.make_node("Conv", ["b", "v"], ["y"]),
        ]
        models.append(model_of(nodes, constants | operands, x, np.float32, opset))
    return x, models


def integer_conv(rng: np.random.Generator) -> tuple[Array, list[onnx.ModelProto]]:
    """The second model takes an input that is padded already."""
    opset = pick(rng, [10, 11, 13, 19])
    x = rng.integers(0, 256, (1, 2, 7, 7), np.uint8)
    constants: dict[str, Array] = {"w": rng.integers(0, 256, (3, 2, 3, 3), np.uint8)}
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], pick(rng, ["reflect", "edge"]))
    nodes = [
        helper.make_node("ConvInteger", [name, "w"], ["y"], pads=[pad] * 4)
        for name, pad in (("x", 1), ("padded", 0))
    ]
    return x, [
        model_of(nodes[:1], constants, x, np.int32, opset),
        model_of(nodes[1:], constants | {"padded": padded}, x, np.int32, opset),
    ]


def attempt(convcheck: Path, folder: Path, x: Array, y: Array) -> tuple[str, str | None]:
    """Applies the first cause that `check` names."""
    (case,) = check(convcheck, folder)
    if not case["explanations"]:
        return "not diagnosed", None if case["verdict"] == "pass" else case["message"]
    causes = ",".join(case["explanations"][0]["causes"])
    fixed, report = repair(convcheck, folder, "--cause", causes)
    if error := report.get("error"):
        return "refused", error["message"]
    return "rewritten", objection(fixed) or mistake(fixed, x, y)


def main() -> int:
    arguments = argument_parser(__doc__, count=240).parse_args()
    rows = [*KINDS, "ConvInteger's border"]
    tally, outcomes = Tally(), Counter[str]()
    with workspace(arguments.keep) as root:
        for index in range(arguments.count):
            rng = np.random.default_rng([arguments.seed, index])
            row, folder = rows[index % len(rows)], root / f"{index:04}"
            x, (wrong, right) = (
                between_convs(rng, KINDS[row]) if row in KINDS else integer_conv(rng)
            )
            y = run_onnxruntime(right, {"x": x})["y"]
            store_case(folder, wrong, {"x": x}, {"y": y})
            outcome, fault = attempt(arguments.convcheck, folder, x, y)
            outcomes[outcome] += 1
            tally.record(row, not fault, f"{folder.name}: {outcome}: {fault}")
    return 0 if tally.report(f"another node's attribute {dict(outcomes)}") else 1


if __name__ == "__main__":
    sys.exit(main())
