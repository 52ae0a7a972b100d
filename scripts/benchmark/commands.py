"""Diagnosis, and the commands that have no peer."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scripts.benchmark.measure import CONVCHECK, Bench, Command, print_table
from scripts.networks.case_folder import MODEL, run_onnxruntime
from scripts.verify.harness import check
from scripts.verify.network import Network
from scripts.verify.network_faults import Fault, draw_fault, is_named, write_fault, wrong_readings

FAULTS = {"resnet18": 3, "resnet50": 2}  # scripts.verify.network_faults plants many more


def diagnosis_rows(bench: Bench) -> Iterator[list[str]]:
    for name, count in FAULTS.items():
        original, rng = bench.model(name), np.random.default_rng(0)
        network, seconds, named = Network(original), [], 0
        for index in range(count):
            fault, folder = draw_fault(rng, network, "runtime"), bench.scratch / f"{name}-{index}"
            write_fault(folder, original, network, fault)
            start = time.perf_counter()
            (case,) = check(CONVCHECK, folder)
            seconds.append(time.perf_counter() - start)
            named += is_named(fault, case)
        spread = (statistics.median(seconds), max(seconds))
        yield [name, f"{named} of {count}", *(f"{value:.1f}" for value in spread)]


def report_diagnosis(bench: Bench) -> None:
    header = ["model", "node and cause named", "median s", "slowest s"]
    print_table("One random mistake in one random conv", header, diagnosis_rows(bench))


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


def with_flipped_kernel(original: Path, folder: Path) -> str:
    """Writes a case whose exporter flipped one kernel, and gives that node's name."""
    network, rng = Network(original), np.random.default_rng(0)
    while not (readings := wrong_readings(rng, network, "exporter", "kernel-flipped")):
        continue
    model = network.rewritten(readings)
    outputs = run_onnxruntime(model, network.inputs)
    fault = Fault("exporter", "kernel-flipped", tuple(readings), model, outputs)
    write_fault(folder, original, network, fault)
    return fault.nodes[0]


def command_rows(bench: Bench) -> Iterator[list[str]]:
    for name in FAULTS:
        folder, flipped = bench.model(name), bench.scratch / f"{name}-flipped"
        node = with_flipped_kernel(folder, flipped)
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
