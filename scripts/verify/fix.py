"""Holds the models that `convcheck fix` writes against onnx.checker and onnxruntime.

Random nodes on a corner must run correctly once they are explicit, and at another input size too
if theirs is dynamic. A node with a planted cause must give the expected output after --cause.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from scripts.networks.case_folder import MODEL, Array, store_case
from scripts.verify.frameworks import resized
from scripts.verify.harness import Tally, argument_parser, workspace
from scripts.verify.node import Node, corners, evaluate, to_model
from scripts.verify.planted_causes import nth_cause, plant
from scripts.verify.repairs import OPSETS, mistake, objection, repair
from scripts.verify.sampling import pick, random_node

FIRST_OPSET_WITH_WRAP = 19
# Variants of these change X or Y themselves, which fix refuses.
NOT_ALWAYS_EXPRESSIBLE = {
    "input-channels-last",
    "output-channels-last",
    "overlap-overwritten",
    "output-padding-zeroed",
    "bias-misindexed",
}


@dataclass(frozen=True)
class Trial:
    row: str
    node: Node
    y: Array
    cause: str | None = None
    other: Node | None = None  # the same at another size, which the model then leaves open
    all_nodes: bool = False


def find_node(rng: np.random.Generator, wanted: Callable[[Node], Any]) -> Node:
    while True:
        if wanted(node := random_node(rng)):
            return node


def same(rng: np.random.Generator, _: int) -> Trial:
    node = find_node(rng, lambda n: n.same and any(n.strides > 1) and any(n.dilations > 1))
    return Trial(node.op, node, evaluate(node.astype(np.float64)))


def corner(rng: np.random.Generator, _: int) -> Trial:
    node = find_node(rng, corners)
    return Trial(pick(rng, sorted(corners(node))), node, evaluate(node.astype(np.float64)))


def dynamic(rng: np.random.Generator, index: int) -> Trial:
    trial = corner(rng, index)
    return replace(trial, other=resized(rng, trial.node))


def every_node(rng: np.random.Generator, _: int) -> Trial:
    node = random_node(rng)
    return Trial(node.op, node, evaluate(node.astype(np.float64)), all_nodes=True)


def caused(rng: np.random.Generator, index: int) -> Trial:
    cause = nth_cause(index)
    right, wrong = plant(rng, cause)
    return Trial(cause, right.node.astype(np.float32), wrong.output(), cause)


EXPERIMENTS = {
    "SAME with strides and dilations": same,
    "any corner": corner,
    "any corner, at a dynamic size": dynamic,
    "any node, with --all-nodes": every_node,
    "a planted cause": caused,
}


def model_of(rng: np.random.Generator, trial: Trial) -> onnx.ModelProto:
    """At a random opset, with the output's right shape declared unless the size is open."""
    opsets = [v for v in OPSETS if trial.cause != "pad-mode" or v >= FIRST_OPSET_WITH_WRAP]
    model = to_model(trial.node, pick(rng, opsets))
    if trial.other:
        for axis, dim in enumerate(model.graph.input[0].type.tensor_type.shape.dim):
            if axis != 1:
                dim.dim_param = f"size{axis}"
    else:
        sizes = evaluate(trial.node).shape
        for dim, size in zip(model.graph.output[0].type.tensor_type.shape.dim, sizes, strict=True):
            dim.dim_value = size
    return model


def attempt(convcheck: Path, folder: Path, trial: Trial) -> tuple[str, str | None]:
    """What fix did with the node, and what is wrong with that, if anything."""
    options = ["--cause", trial.cause] if trial.cause else ["--all-nodes"] * trial.all_nodes
    fixed, report = repair(convcheck, folder, *options)
    if "error" in report:
        message = report["error"]["message"]
        excused = trial.cause in NOT_ALWAYS_EXPRESSIBLE and "cannot express" in message
        return "refused", None if excused else message
    if not all(node["rewritten"] for node in report["nodes"]):
        attributes = trial.node.attributes
        strided_same = trial.node.same and not trial.node.transposed and any(trial.node.strides > 1)
        excused = bool(trial.other) and (strided_same or "output_shape" in attributes)
        return "left", None if excused else report["nodes"][0]["message"]
    names = {a.name for node in onnx.load(fixed).graph.node for a in node.attribute}
    if trial.all_nodes and ("pads" not in names or names & {"output_shape"}):
        return "rewritten", f"the attributes are {sorted(names)}"
    # ONNX's shape inference also rejects some valid output_shapes that fix has no reason to touch.
    if (complaint := objection(fixed)) and (
        corners(trial.node) or trial.all_nodes or complaint != objection(folder / MODEL)
    ):
        return "rewritten", complaint
    wrong = mistake(fixed, trial.node.x, trial.y)
    # A node that is only respelled may stand on another corner at another size.
    if trial.other and corners(trial.other) <= corners(trial.node):
        wrong = wrong or mistake(fixed, trial.other.x, evaluate(trial.other.astype(np.float64)))
    return "rewritten", wrong


def main() -> int:
    arguments = argument_parser(__doc__, count=360).parse_args()
    passed = []
    with workspace(arguments.keep) as root:
        for number, (title, draw) in enumerate(EXPERIMENTS.items()):
            tally, outcomes = Tally(), Counter[str]()
            for index in range(arguments.count):
                rng = np.random.default_rng([arguments.seed, number, index])
                trial, folder = draw(rng, index), root / f"{number}-{index:04}"
                outputs = {"y": trial.y.astype(np.float32)}
                store_case(folder, model_of(rng, trial), {"x": trial.node.x}, outputs)
                outcome, wrong = attempt(arguments.convcheck, folder, trial)
                outcomes[outcome] += 1
                if draw is same:
                    outcomes["right before"] += not mistake(folder / MODEL, trial.node.x, trial.y)
                tally.record(trial.row, not wrong, f"{folder.name} {trial.node}: {wrong}")
            passed.append(tally.report(f"{title} {dict(outcomes)}"))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
