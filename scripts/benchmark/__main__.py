"""Time convcheck beside its peers, and print the results as Markdown."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import onnxruntime

from scripts.benchmark import (
    commands,
    diagnosis,
    goals,
    layer_peers,
    scaling,
    single_conv,
    whole_runs,
)
from scripts.benchmark.measure import ROOT, Bench

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "goals": goals.report,
    "operator": single_conv.report,
    "models": whole_runs.report_models,
    "reference": whole_runs.report_reference,
    "cases": whole_runs.report_small_cases,
    "modes": whole_runs.report_modes,
    "scaling": scaling.report,
    "diagnosis": diagnosis.report,
    "layers": layer_peers.report,
    "test": commands.report_test,
    "commands": commands.report_commands,
}


def default_zoo() -> Path:
    """Exported on first need, and kept."""
    zoo, partial = ROOT / "build" / "zoo", ROOT / "build" / "zoo.partial"
    if not zoo.exists():
        command = [sys.executable, "-m", "scripts.networks.make_zoo", str(partial)]
        subprocess.run(command, stdout=sys.stderr, check=True)
        partial.rename(zoo)
    return zoo


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: goals")
    parser.add_argument("--python", help="the interpreter with the peers; default: build/peers")
    parser.add_argument(
        "--zoo", type=Path, action="append", help="a folder of case folders; default: build/zoo"
    )
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")

    peers = f"onnx {version('onnx')}, onnxruntime {onnxruntime.__version__}"
    machine = f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f} at the start"
    print(f"{machine}; {peers}, PyTorch {version('torch')}.")
    with tempfile.TemporaryDirectory(prefix="convcheck-") as scratch:
        bench = Bench(lambda: args.zoo or [default_zoo()], Path(scratch), args.repeats)
        for name in args.sections or ["goals"]:
            SECTIONS[name](bench)


if __name__ == "__main__":
    main()
