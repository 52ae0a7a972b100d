"""The commands that have no peer."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmark.diagnosis import with_flipped_kernel
from scripts.benchmark.measure import CONVCHECK, Bench, Command, print_table
from scripts.networks.case_folder import MODEL
from scripts.verify.network import Network


def processor_seconds(command: Command) -> tuple[float, float, float]:
    """Wall time, and processor time of the process itself and of its children."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # keeps its entry in /proc
        wall = time.perf_counter() - start
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    if process.returncode not in (0, 1, 3):  # a runtime may fail or refuse cases
        sys.exit(f"{' '.join(map(str, command))} ended with status {process.returncode}")
    user, system, child_user, child_system = (
        int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15]
    )
    return wall, user + system, child_user + child_system


def report_test(bench: Bench) -> None:
    command: Command = [CONVCHECK, "test", "--runtime", "onnxruntime", "--python", sys.executable]
    wall, own, runtime = min(processor_seconds(command) for _ in range(bench.repeats))
    row = [f"{wall:.2f}", f"{own:.2f}", f"{runtime:.2f}", f"{own / (own + runtime):.0%}"]
    header = ["wall s", "convcheck's processor s", "the runtime's", "convcheck's share"]
    print_table("`test`: the suite through onnxruntime", header, [row])


def command_rows(bench: Bench) -> Iterator[list[str]]:
    for name in ("resnet18", "resnet50"):
        folder, flipped = bench.model(name), bench.scratch / f"{name}-flipped"
        (node,) = with_flipped_kernel(Network(folder / MODEL), flipped).nodes
        repair: Command = ["--cause", "kernel-flipped", "--node", node]
        commands: dict[str, Command] = {
            "check": [folder],
            "explain": [folder, "--node", node],
            "compare": [folder, "--node", node],
            "laws": [folder],
            "fix": [flipped / MODEL, *repair, "-o", bench.scratch / "fixed.onnx"],
        }
        costs = bench.measure(*([CONVCHECK, word, *rest] for word, rest in commands.items()))
        for word, cost in zip(commands, costs, strict=True):
            yield [f"`{word}` {name}", *cost.cells()]


def report_commands(bench: Bench) -> None:
    print_table("The other commands", ["command", "ms", "MiB"], command_rows(bench))
