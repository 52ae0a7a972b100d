"""Hold the suite against onnx.checker and two peers, and count the causes that it exposes."""

from __future__ import annotations

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from scripts.networks.case_folder import MODEL, read_tensors
from scripts.verify.conformance import OPERATORS, read_case, table
from scripts.verify.harness import Tally, argument_parser, workspace
from scripts.verify.misreadings import CAUSES, Reading, variants
from scripts.verify.node import Node, evaluate
from scripts.verify.planted_causes import PRECISIONS, narrow_output

DTYPES = ("float32", "float16", "bfloat16", "float64")
ONNX_TESTS = Path(onnx.__file__).parent / "backend/test/data"


def write_suite(convcheck: Path, folder: Path, *options: str) -> list[Path]:
    subprocess.run([convcheck, "suite", folder, *options], check=True, stdout=subprocess.DEVNULL)
    return sorted(folder.iterdir())


def check_deformable(folder: Path, tally: Tally) -> None:
    """onnxruntime, which judges the other graphs through `convcheck test`, has no DeformConv."""
    evaluator = ReferenceEvaluator(str(folder / MODEL))
    for data_set in folder.glob("test_data_set_*"):
        (y,) = evaluator.run(None, read_tensors(folder, "input", data_set.name))
        exact = np.array_equal(y, read_tensors(folder, "output", data_set.name)["y"])
        tally.record("DeformConv", exact, folder.name)


def check_case(folder: Path, dtype: str, tally: Tally) -> None:
    model = onnx.load(folder / MODEL)
    onnx.checker.check_model(model, full_check=True)
    ops = [node.op_type for node in model.graph.node]
    if ops == ["DeformConv"] and dtype == "float32":
        check_deformable(folder, tally)
    elif len(ops) == 1 and ops[0] in OPERATORS:
        node, y = read_case(folder)
        right = evaluate(node.astype(np.float64)).astype(y.dtype).astype(np.float64)
        tally.record(dtype, np.array_equal(right, y.astype(np.float64), True), folder.name)


def exposed_causes(node: Node) -> set[str]:
    """The causes whose first variant would fail ONNX's own comparison."""
    right = Reading(node.astype(np.float64))
    y = right.output()
    outputs = {cause: wrong[0].output() for cause in CAUSES if (wrong := variants(cause, right))}
    outputs |= {f"precision-{name}": narrow_output(right, name) for name in PRECISIONS}
    return {
        cause
        for cause, other in outputs.items()
        if other.shape != y.shape or not np.allclose(other, y, rtol=1e-3, atol=1e-7)
    }


def coverage_table(suite: list[Node], official: list[Node]) -> str:
    columns = [[n for n in nodes if n.op == op] for op in OPERATORS for nodes in (suite, official)]
    counts = [Counter(c for node in column for c in exposed_causes(node)) for column in columns]
    rows = [["cases", *(str(len(column)) for column in columns)]]
    rows.append(["causes exposed", *(f"**{len(count)}**" for count in counts)])
    for cause in [*CAUSES, *(f"precision-{name}" for name in PRECISIONS)]:
        applies = [counts[i][cause] or counts[i + 1][cause] for i in (0, 0, 2, 2)]
        cells = [str(n[cause]) if shown else "" for n, shown in zip(counts, applies, strict=True)]
        rows.append([f"`{cause}`", *cells])
    heads = [f"{op}: {who}" for op in OPERATORS for who in ("suite", f"ONNX {onnx.__version__}")]
    return table(["", *heads], rows, ["---", *["--:"] * len(heads)])


def official_nodes() -> list[Node]:
    paths = ONNX_TESTS.glob(f"*/*[cC]onv*/{MODEL}")
    graphs = {path.parent: onnx.load(path).graph for path in paths}
    return [
        read_case(folder)[0]
        for folder, graph in graphs.items()
        if [node.op_type for node in graph.node] in [[op] for op in OPERATORS]
    ]


def main() -> int:
    args = argument_parser(__doc__, count=300).parse_args()
    tally = Tally()
    with workspace(args.keep) as root:
        for dtype in DTYPES:
            options = [f"--dtype={dtype}", f"--count={args.count}", f"--seed={args.seed}"]
            for folder in write_suite(args.convcheck, root / dtype, *options):
                check_case(folder, dtype, tally)
        fixed = write_suite(args.convcheck, root / "fixed", "--filter=attributes")
        suite = [read_case(folder)[0] for folder in fixed]
    print(coverage_table(suite, official_nodes()))
    return 0 if tally.report("cases that pass onnx.checker and equal a peer's output") else 1


if __name__ == "__main__":
    sys.exit(main())
