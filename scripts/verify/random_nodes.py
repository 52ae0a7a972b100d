"""Check on random nodes that the reference is right, and that honest outputs raise no alarm."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scripts.networks.case_folder import Array, run_onnxruntime
from scripts.verify.harness import Tally, argument_parser, check_by_folder, summarise, workspace
from scripts.verify.node import Node, corners, evaluate, to_model, write_case
from scripts.verify.sampling import DATA_KINDS, pick, random_node

AGREED_CORNERS = {"output-shape-odd-total"}  # onnxruntime follows the ruling
DATA_WARNINGS = {"zero-weights", "non-finite-weights", "shared-bias", "not-exercised"}


def honest_outputs(node: Node) -> Iterator[tuple[str, Node, Array]]:
    """The float64 node in each type, with what a sound implementation computes for it."""
    yield "pytorch-float64", node, evaluate(node)
    for dtype in ("float32", "float16"):
        narrow = node.astype(dtype)
        yield f"pytorch-{dtype}", narrow, evaluate(narrow)
        if corners(node) <= AGREED_CORNERS:
            y = run_onnxruntime(to_model(narrow), {"x": narrow.x})["y"]
            yield f"onnxruntime-{dtype}", narrow, y


def write_cases(root: Path, count: int, seed: int) -> dict[str, tuple[str, str, set[str]]]:
    """Returns each folder's source, a description of its node, and the node's corners."""
    cases = {}
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        data = pick(rng, DATA_KINDS)
        node = random_node(rng, dtype=np.float64, data=data, many_channels=rng.random() < 0.15)
        for source, typed, y in honest_outputs(node):
            name = f"{index:05}-{source}"
            write_case(root / name, typed, y)
            cases[name] = source, f"{name} ({data}) {node}", corners(node)
    return cases


def main() -> int:
    args = argument_parser(__doc__, count=5000).parse_args()
    with workspace(args.keep) as root:
        cases = write_cases(root, args.count, args.seed)
        reports = check_by_folder(args.convcheck, root, "--search-time", "0")
    verdicts, warnings = Tally(), Tally()
    for name, (source, description, expected) in cases.items():
        report = reports[name]
        verdicts.record(source, report["verdict"] == "pass", f"{description}: {summarise(report)}")
        if source == "pytorch-float64":
            found = {finding["id"] for finding in report["findings"]} - DATA_WARNINGS
            for corner in expected | found or {"no corner"}:
                agrees = (corner in expected) == (corner in found)
                warnings.record(corner, agrees, f"{description}: {found}, expected {expected}")
    return 0 if all([verdicts.report("passed"), warnings.report("warned as expected")]) else 1


if __name__ == "__main__":
    sys.exit(main())
