"""Write docs/runtimes.md: the suite's results on each runtime, and each bug, confirmed."""

from __future__ import annotations

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from scripts.verify.conformance import replace_generated, table
from scripts.verify.harness import argument_parser, run_convcheck
from scripts.verify.runtime_bugs import Bug, Confirmation, confirm, read_bugs

PAGE = Path("docs/runtimes.md")
WITHOUT_SIZES = "--filter=!blocks,!kernels"
GRAPHS = ["--filter=fusions", "--filter=opsets"]
# By --runtime's name: the share of the suite that it gets, since some take a second a case.
RUNTIMES = {
    "onnxruntime": [],
    "onnx-reference": [WITHOUT_SIZES, "--shard=1/4"],
    "opencv": [],
    "openvino": ["--shard=1/4"],
    "tract": [],
    "mnn": [],
    "ncnn": ["--shard=1/32"],
    "litert": [WITHOUT_SIZES, "--shard=1/48"],
    "tinygrad": [WITHOUT_SIZES, "--shard=1/48"],
    "tvm": [WITHOUT_SIZES, "--shard=1/12"],
    "iree": [WITHOUT_SIZES, "--shard=1/48"],
    "onnxslim": GRAPHS,
    "onnxsim": GRAPHS,
    "onnxscript": GRAPHS,
}
# Each column, and the words of a case's name that put it there. The first that fits takes it.
COLUMNS = {
    "corners": {"corner"},
    "sizes": {"blocks", "kernels"},
    "values": {"values"},
    "fusions": {"fusions"},
    "quantized": {"quantized"},
    "state": {"state"},
    "opsets": {"opsets"},
    "mixtures": {"mixtures"},
    "DeformConv": {"deformable"},
    "Conv": {"conv1d", "conv2d", "conv3d"},
    "ConvTranspose": {"convtranspose1d", "convtranspose2d", "convtranspose3d"},
}
HEADS = ["Conv", "ConvTranspose", *list(COLUMNS)[:-2]]


def matrix_cell(verdicts: Counter[str]) -> str:
    parts = [f"**{verdicts['fail']}**"] if verdicts["fail"] else []
    parts += [f"({verdicts['unchecked']})"] if verdicts["unchecked"] else []
    return " ".join(parts) or ("ok" if verdicts else "")


def matrix_row(report: dict[str, Any]) -> list[str]:
    verdicts = {column: Counter[str]() for column in COLUMNS}
    for case in report["cases"]:
        words = set(case["name"].split("_"))
        column = next(column for column, marks in COLUMNS.items() if marks & words)
        verdicts[column][case["verdict"]] += 1
    cells = [matrix_cell(verdicts[column]) for column in HEADS]
    return [report["runtime_version"], str(len(report["cases"])), *cells]


def bug_row(bug: Bug, found: Confirmation) -> list[str]:
    lines = [f"`{node.strip()}`" for node in bug.nodes.split(";")]
    lines += ["; ".join(f"{name}: {text}" for name, text in bug.tensors.items())]
    lines += [f"opset {bug.opset}"] if bug.opset != Bug.opset else []
    lines += [f"inputs: {', '.join(bug.inputs)}"] if bug.inputs[1:] else []
    lines += [f"outputs: {', '.join(bug.outputs)}"] if bug.outputs[1:] else []
    corners = "".join(f" ([corner](causes.md#{corner}))" for corner in sorted(found.corners))
    return [bug.runtime, bug.says + corners, "<br>".join(lines), found.right, found.given]


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("reports", type=Path, help="a folder; a runtime with a report is not rerun")
    parser.add_argument("--python", default=sys.executable, help="one that has the runtimes")
    args = parser.parse_args()
    args.reports.mkdir(exist_ok=True)
    matrix = []
    for name, share in RUNTIMES.items():
        path = args.reports / f"{name}.json"
        if not path.exists():
            options = ["--runtime", name, "--python", args.python, *share]
            report = run_convcheck(args.convcheck, "test", *options)
            path.write_text(json.dumps(report))
        matrix.append(matrix_row(json.loads(path.read_text())))
    rows, ruled = [], 0
    for bug in read_bugs():
        found = confirm(bug, args.python)
        if not found:
            sys.exit(f"not confirmed: {bug.runtime}: {bug.says}")
        rows.append(bug_row(bug, found))
        ruled += bool(found.corners)
    replace_generated(
        PAGE,
        table(["runtime", "cases", *HEADS], matrix)
        + f"\n## The bugs\n\n{len(rows) - ruled} lie off the corners, and {ruled} on one.\n\n"
        + table(["runtime", "bug", "case", "right", "it gives"], rows),
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
