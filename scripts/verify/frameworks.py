"""Runs the code that `convcheck compare --to` prints in the real framework, on random nodes.

Each module gets the node's own input and one of another size, in float32 or float64.
"""

from __future__ import annotations

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from scripts.verify.harness import Tally, argument_parser, workspace
from scripts.verify.node import Node, evaluate, output_sizes, resolve_pads, to_model
from scripts.verify.sampling import pick, random_node

FRAMEWORKS = ("pytorch", "tensorflow", "jax", "scipy")
TOLERANCE = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-12}


def resized(rng: np.random.Generator, node: Node) -> Node:
    """The node on an input of another batch and size."""
    while True:
        sizes = np.maximum(node.sizes + rng.integers(-2, 4, node.rank), 1)
        x = rng.standard_normal((int(rng.integers(1, 3)), node.x.shape[1], *sizes))
        other = replace(node, x=x.astype(node.x.dtype))
        if all(output_sizes(other, resolve_pads(other)) > 0):
            return other


def problem(stem: Path, node: Node) -> str | None:
    """What is wrong with the framework's answer, if anything."""
    if (error := Path(f"{stem}.error")).exists():
        return error.read_text()[:300]
    actual, expected = np.load(f"{stem}.out.npy"), evaluate(node.astype(np.float64))
    if (actual.shape, actual.dtype) != (expected.shape, node.x.dtype):
        return f"gave {actual.dtype} {actual.shape}, not {node.x.dtype} {expected.shape}"
    worst = np.abs(actual - expected).max()
    return None if worst <= TOLERANCE[node.x.dtype] else f"is off by {worst:.3g}"


def main() -> int:
    parser = argument_parser(__doc__, count=300)
    parser.add_argument("framework", choices=FRAMEWORKS)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has it")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    tally = Tally()
    with workspace(arguments.keep) as folder:
        runs = {}
        (models := folder / "models").mkdir()
        for index in range(arguments.count):
            dtype = pick(rng, (np.float32, np.float64))
            node = random_node(rng, rank=int(rng.integers(1, 4)), dtype=dtype)
            model = models / f"node{index}.onnx"
            onnx.save(to_model(node), model)
            command = [arguments.convcheck, "compare", model, "--to", arguments.framework]
            (folder / f"node{index}.py").write_bytes(subprocess.check_output(command))
            for turn, run in enumerate((node, resized(rng, node))):
                stem = folder / f"node{index}.{turn}"
                bias = {} if run.b is None else {"b": run.b}
                np.savez(f"{stem}.in.npz", x=run.x, w=run.w, allow_pickle=False, **bias)
                runs[stem] = run
        runner = Path(__file__).with_name("run_modules.py")
        subprocess.run([arguments.python, runner, folder], check=True)
        for stem, run in runs.items():
            wrong = problem(stem, run)
            tally.record(f"{run.op}, rank {run.rank}", not wrong, f"{stem.name} {run}: {wrong}")
    return 0 if tally.report(f"Outputs that {arguments.framework} gets right") else 1


if __name__ == "__main__":
    sys.exit(main())
