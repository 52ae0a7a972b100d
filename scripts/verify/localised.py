"""`test MODEL` locates real bugs of real runtimes, each in the middle of a network."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx

from scripts.networks.graphs import build_model, declare, parse_nodes
from scripts.verify.harness import Tally, argument_parser, run_convcheck, workspace

ADAPTERS = Path(__file__).resolve().parents[1] / "adapters"
BLOCKS = 6  # on each side of the bug
CHANNELS = 8
CONV = "Conv<kernel_shape=[3,3], pads=[1,1,1,1]>"
CONSTANTS = {
    "w": (CHANNELS, CHANNELS, 3, 3),
    "depthwise": (CHANNELS, 1, 3, 3),
    "b": (CHANNELS,),
    "c": (CHANNELS, 1, 1),
    "block_w": (CHANNELS, CHANNELS, 3, 3),
    "block_b": (CHANNELS,),
}


@dataclass(frozen=True)
class Bug:
    runtime: str
    lines: list[str]  # from x to y. A node has its output's name
    nodes: set[str]  # that the divergence must hold, and no other


BUGS = [
    Bug("tract", [f"t = {CONV}(x, w, b)", "y = Sub(c, t)"], {"t", "y"}),
    Bug(
        "tract",
        [
            "p = Constant<value_ints=[0,0,-1,0,0,0,0,0]>()",
            "t = Pad(x, p)",
            "y = Conv<kernel_shape=[3,3], pads=[2,1,1,1]>(t, w)",
        ],
        {"t", "y"},
    ),
    Bug("mnn", [f"t = {CONV}(x, w, b)", "r = Relu(t)", "y = Add(r, c)"], {"t", "r", "y"}),
    Bug(
        "mnn",
        ['y = Conv<kernel_shape=[3,3], strides=[2,2], auto_pad="SAME_LOWER">(x, w)'],
        {"y"},
    ),
    Bug(
        "onnx_reference",
        [f"y = ConvTranspose<kernel_shape=[3,3], group={CHANNELS}>(x, depthwise, b)"],
        {"y"},
    ),
    Bug(
        "openvino",
        [
            f"y = ConvTranspose<kernel_shape=[3,3], group={CHANNELS}, output_shape=[12,12]>"
            "(x, depthwise)"
        ],
        {"y"},
    ),
    Bug(
        "openvino",
        [
            "p = Constant<value_ints=[0,0,1,1,0,0,1,1]>()",
            "t = Pad(x, p)",
            "y = ConvTranspose<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(t, w)",
        ],
        {"t", "y"},
    ),
    Bug(
        "opencv",
        [
            "y = ConvTranspose<kernel_shape=[3,3], strides=[3,3], output_padding=[2,2], "
            "output_shape=[36,36]>(x, w)"
        ],
        {"y"},
    ),
]


def blocks(first: str, last: str) -> list[str]:
    """Residual blocks between two values."""
    names = [first, *(f"{last}_{i}" for i in range(BLOCKS - 1)), last]
    return [
        line
        for x, y in pairwise(names)
        for line in (
            f"{y}_conv = {CONV}({x}, block_w, block_b)",
            f"{y}_tanh = Tanh({y}_conv)",
            f"{y} = Add({x}, {y}_tanh)",
        )
    ]


def network(bug: Bug, rng: np.random.Generator) -> onnx.ModelProto:
    nodes = parse_nodes("\n".join([*blocks("input", "x"), *bug.lines, *blocks("y", "output")]))
    for node in nodes:
        node.name = node.output[0]
    constants = {
        name: (rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)
        for name, shape in CONSTANTS.items()
    }
    inputs = {"input": np.empty((1, CHANNELS, 12, 12), np.float32)}
    output = declare("output", np.float32, (1, CHANNELS, None, None))
    return build_model(nodes, inputs, constants, [output], opset=17)


def main() -> int:
    arguments = argument_parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="a new folder to leave the reproducers in")
    options = arguments.parse_args()
    tally = Tally()
    with workspace(options.keep) as root:
        for number, bug in enumerate(BUGS):
            path, kept = root / f"{number}.onnx", root / str(number)
            onnx.save(network(bug, np.random.default_rng(number)), path)
            adapter = [sys.executable, str(ADAPTERS / f"{bug.runtime}_adapter.py")]
            report = run_convcheck(options.convcheck, "test", path, "--keep", kept, "--", *adapter)
            whole = report["cases"][-1]
            found = [set(divergence["nodes"]) for divergence in whole.get("divergences", [])]
            tally.record(bug.runtime, found == [bug.nodes], f"{path}: {found}: {whole['message']}")
    return not tally.report("Bugs that are located")


if __name__ == "__main__":
    sys.exit(main())
