"""Whole processes: convcheck against a Python script that does the same with a peer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from scripts.benchmark.measure import CONVCHECK, PEER, Bench, Command, print_table, times
from scripts.networks.case_folder import MODEL
from scripts.verify.node import corners, evaluate, write_case
from scripts.verify.sampling import random_node

SMALL_CASES = 2000
CASES_PER_FOLDER = SMALL_CASES // 10
LARGE_AND_SMALL = ("resnet50", "mobilenet_v2", "unet2d")


def header(first: str, peer: str) -> list[str]:
    return [first, "convcheck ms", "MiB", f"{peer} ms", "MiB", "speed", "memory"]


def side_by_side(bench: Bench, name: str, arguments: Command, peer_arguments: Command) -> list[str]:
    ours, theirs = bench.measure([CONVCHECK, *arguments], [*PEER, *peer_arguments])
    ratios = [times(theirs.seconds / ours.seconds), times(ours.mebibytes / theirs.mebibytes)]
    return [name, *ours.cells(), *theirs.cells(), *ratios]


def report_models(bench: Bench) -> None:
    rows = (side_by_side(bench, f.name, [f], ["onnxruntime", f]) for f in bench.models())
    print_table("Load, evaluate and compare a model", header("model", "onnxruntime"), rows)


def report_reference(bench: Bench) -> None:
    folders = map(bench.model, ("resnet18", "unet2d"))
    rows = (side_by_side(bench, f.name, [f], ["reference", f]) for f in folders)
    print_table("The same, against ONNX's reference", header("model", "onnx.reference"), rows)


@cache
def small_cases(scratch: Path, count: int = SMALL_CASES) -> Path:
    """Random single convs that onnxruntime also accepts, in folders of equal size."""
    root, rng = scratch / f"small{count}", np.random.default_rng(0)
    for index in range(count):
        while corners(node := random_node(rng, rank=int(rng.integers(1, 4)), dtype=np.float32)):
            continue
        folder = root / str(index // CASES_PER_FOLDER) / str(index)
        write_case(folder, node, evaluate(node.astype(np.float64)))
    return root


def report_small_cases(bench: Bench) -> None:
    root = small_cases(bench.scratch)
    row = side_by_side(bench, f"{SMALL_CASES:,} single convs", [root], ["onnxruntime-small", root])
    print_table("Many small cases in one run", header("cases", "onnxruntime"), [row])


def mode_rows(bench: Bench) -> Iterator[list[str]]:
    out = bench.scratch / "outputs"
    for folder in map(bench.model, LARGE_AND_SMALL):
        alone = bench.scratch / f"{folder.name}-alone" / MODEL
        alone.parent.mkdir(exist_ok=True)
        alone.write_bytes((folder / MODEL).read_bytes())
        yield side_by_side(bench, f"`check` {folder.name}", [alone], ["validate", alone])
    for folder in map(bench.model, LARGE_AND_SMALL):
        arguments: Command = ["run", folder / MODEL, "-o", out, "--force"]
        yield side_by_side(bench, f"`run` {folder.name}", arguments, ["run", folder, out])


def report_modes(bench: Bench) -> None:
    title = "`check` without data against onnx.checker, and `run` against onnxruntime"
    print_table(title, header("command", "peer"), mode_rows(bench))
