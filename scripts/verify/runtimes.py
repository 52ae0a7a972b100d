"""Write docs/runtimes.md: what three runtimes get wrong or refuse, each finding confirmed."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from scripts.networks.case_folder import DATA_SET, MODEL, Array
from scripts.verify.conformance import read_case, replace_generated, run_test
from scripts.verify.harness import argument_parser, workspace
from scripts.verify.node import Node, evaluate

PAGE = Path("docs/runtimes.md")
# By --runtime's name: the module that has its version, and its adapter.
RUNTIMES = {
    "onnxruntime": ("onnxruntime", "onnxruntime_adapter.py"),
    "onnx-reference": ("onnx", "onnx_reference_adapter.py"),
    "opencv": ("cv2", "opencv_adapter.py"),
}
HEADS = ["runtime", "finding", "cases", "triggered by", "reproducer", "right", "the runtime gives"]
LONGEST_MESSAGE = 90


def version(python: str, module: str) -> str:
    code = f"import {module}; print({module}.__version__)"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def run_alone(python: str, adapter: str, folder: Path) -> Array | str:
    """The runtime's output in a new process, without convcheck; or else what it says."""
    output = folder / "answer.pb"
    inputs = [str(path) for path in sorted((folder / DATA_SET).glob("input_*.pb"))]
    request = {"model": str(folder / MODEL), "inputs": inputs, "outputs": [str(output)]}
    command = [python, f"scripts/adapters/{adapter}"]
    run = subprocess.run(command, input=json.dumps(request), text=True, capture_output=True)
    if not run.stdout:
        return f"exit status {run.returncode}"
    answer = json.loads(run.stdout)
    if answer["status"] != "ok":
        return " ".join(answer["message"].split())
    return onnx.numpy_helper.to_array(onnx.load_tensor(output))


def tensor_text(values: Array) -> str:
    numbers = ",".join(f"{value + 0:g}" for value in values.flat)
    return f"{'x'.join(map(str, values.shape))} [{numbers}]"


def node_text(node: Node) -> str:
    attributes = [
        f"{name}={json.dumps(value, separators=(',', ':'))}"
        for name, value in node.attributes.items()
        if name != "kernel_shape"
    ]
    operands = {"x": node.x, "w": node.w, "b": node.b}
    lines = [" ".join([node.op, *attributes])]
    lines += [f"{name} {tensor_text(v)}" for name, v in operands.items() if v is not None]
    return "<br>".join(f"`{line}`" for line in lines)


def confirmed_cells(group: dict[str, Any], python: str, adapter: str) -> list[str]:
    """Ends the script unless PyTorch sides with the reference, and the runtime is off by 1/2."""
    node, right = read_case(Path(group["kept"]))
    given = run_alone(python, adapter, Path(group["kept"]))
    if not np.array_equal(evaluate(node.astype(np.float64)), right):
        sys.exit(f"PyTorch disagrees with {group}")
    if isinstance(given, str):
        said = given if len(given) <= LONGEST_MESSAGE else given[:LONGEST_MESSAGE] + "..."
    elif given.shape == right.shape and np.allclose(given, right, rtol=0, atol=0.5):
        sys.exit(f"not confirmed: {group}")
    else:
        said = tensor_text(given)
    corner = f" on [`{group['corner']}`](causes.md#{group['corner']})" if group["corner"] else ""
    finding = [f"`{group['cause']}`{corner}", str(group["cases"]), group["features"]]
    return [*finding, node_text(node), f"`{tensor_text(right)}`", f"`{said.replace('|', '/')}`"]


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--opencv-python", default=sys.executable, help="one that has OpenCV")
    args = parser.parse_args()
    totals, rows = [], [HEADS, ["---"] * len(HEADS)]
    for name, (module, adapter) in RUNTIMES.items():
        python = args.opencv_python if name == "opencv" else sys.executable
        with workspace(None) as kept:
            report = run_test(args.convcheck, "--runtime", name, "--python", python, "--keep", kept)
            groups = report["groups"]
            rows += [[name, *confirmed_cells(g, python, adapter)] for g in groups if g["kept"]]
        fleeting = [f"`{group['cause']}`" for group in groups if not group["kept"]]
        counts = report["summary"]
        totals.append(
            f"- {name} {version(python, module)} passes {counts['pass']} cases, "
            f"fails {counts['fail']} and refuses {counts['unchecked']}."
            + (f" Seen once, and not repeatable: {', '.join(fleeting)}.\n" if fleeting else "\n")
        )
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    replace_generated(PAGE, "".join(totals) + "\n" + table)
    return 0


if __name__ == "__main__":
    sys.exit(main())
