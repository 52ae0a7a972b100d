"""Whole checks, against onnxruntime in an interpreter that is already up."""

from __future__ import annotations

import importlib
import shutil
import sys
import time
from dataclasses import astuple, dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from scripts.benchmark.measure import CONVCHECK, ROOT, Bench, wall_time
from scripts.benchmark.peer import open_model
from scripts.networks.case_folder import DATA_SET, MODEL, read_tensors

FURTHER_SETS = 3
WARM_RUNS = 5


@dataclass(frozen=True)
class Times:
    """In seconds."""

    command: float
    package: float
    several_sets: float
    peer_load_and_run: float
    peer_run: float

    @property
    def further_set(self) -> float:
        return (self.several_sets - self.command) / FURTHER_SETS


@cache
def package(scratch: Path) -> Any:
    """The Python package, around the library that was just built."""
    folder = shutil.copytree(ROOT / "python" / "convcheck", scratch / "package" / "convcheck")
    shutil.copy(CONVCHECK.with_name("libconvcheck.so"), folder)
    sys.path.insert(0, str(folder.parent))
    return importlib.import_module("convcheck")


def with_further_sets(folder: Path, copy: Path) -> Path:
    shutil.copytree(folder, copy)
    for index in range(1, 1 + FURTHER_SETS):
        shutil.copytree(copy / DATA_SET, copy / f"test_data_set_{index}")
    return copy


def time_model(bench: Bench, folder: Path) -> Times:
    """The package and the peer get the model's path, and tensors that are in memory."""
    check = package(bench.scratch).check
    inputs, outputs = read_tensors(folder, "input"), read_tensors(folder, "output")
    several = with_further_sets(folder, bench.scratch / "several")

    def turn() -> Times:
        command, sets = wall_time([CONVCHECK, folder]), wall_time([CONVCHECK, several])
        start = time.perf_counter()
        check(folder / MODEL, inputs, outputs)
        marks = [time.perf_counter()]
        session = open_model("onnxruntime", folder / MODEL)  # its threads end with this turn
        for _ in range(1 + WARM_RUNS):
            session.run(None, inputs)
            marks.append(time.perf_counter())
        first, *warm = (after - before for before, after in pairwise(marks))
        return Times(command, marks[0] - start, sets, first, min(warm))

    turns = [astuple(turn()) for _ in range(bench.repeats)]
    shutil.rmtree(several)
    return Times(*map(min, zip(*turns, strict=True)))
