"""How long naming a cause takes, against onnxruntime and against convcheck's own checks."""

from __future__ import annotations

import statistics
import time
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scripts.benchmark.measure import CONVCHECK, Bench, print_table
from scripts.benchmark.peer import open_model
from scripts.benchmark.scaling import chain
from scripts.networks.calibration import sample
from scripts.networks.case_folder import MODEL, write_data_set
from scripts.networks.export import Case, instantiate
from scripts.networks.make_zoo import unet2d
from scripts.networks.peers import Subject
from scripts.verify.faults import disturb, flip
from scripts.verify.harness import Truth, check
from scripts.verify.kept_causes import grade
from scripts.verify.network import Draft, Network
from scripts.verify.network_faults import trials

MISTAKES = ("kernel-flipped", "kernel-transposed", "pads-shifted", "pad-mode", "node-skipped")
LONGEST_SEARCH = 12  # seconds; a search that reaches this has missed its goal


@dataclass(frozen=True)
class Search:
    seconds: float
    right: bool
    cut_short: bool


def search(folder: Path, truths: list[Truth]) -> Search:
    start = time.perf_counter()
    (report,) = check(CONVCHECK, folder, "--search-time", str(LONGEST_SEARCH))
    seconds = time.perf_counter() - start
    return Search(seconds, grade(truths, report) == "right", "search_cut_short" in report)


def with_flipped_kernel(network: Network, folder: Path) -> Truth:
    """Writes a case whose exporter flipped the middle one of the kernels."""
    draft = Draft(network, in_model=True)
    truth = flip(draft, [list(network.kernels)[len(network.kernels) // 2]])
    draft.store(folder, draft.run())
    return truth


def search_flip(original: Path) -> Search:
    folder = original.with_name(f"{original.name}-flipped")
    return search(folder, [with_flipped_kernel(Network(original / MODEL), folder)])


def row(name: str, searches: list[Search], unit: str, seconds: float, goal: int) -> list[str]:
    median = statistics.median(s.seconds for s in searches)
    counts = (sum(s.right for s in searches), sum(s.cut_short for s in searches))
    cells = [f"{count} of {len(searches)}" for count in counts]
    measure = f"{unit}, {seconds * 1000:.0f} ms"
    return [name, *cells, f"{median:.2f}", measure, f"{median / seconds:.1f}", str(goal)]


def resnet_rows(bench: Bench) -> Iterator[list[str]]:
    network = Network(bench.model("resnet50") / MODEL)
    session = open_model("onnxruntime", network.path)
    run = min(timeit.repeat(lambda: session.run(None, network.inputs), number=1, repeat=20))
    planted = (next(trials(bench.scratch, "listed", kind, [network], 0)) for kind in MISTAKES)
    yield row("a mistake in ResNet-50", [search(*t) for t in planted], "onnxruntime", run, 60)
    draft, folder = Draft(network, in_model=False), bench.scratch / "noise"
    truth = disturb(np.random.default_rng(0), draft, [draft.nodes("Conv")[20]], 0.1)
    draft.store(folder, draft.run())
    yield row("giving up on ResNet-50", [search(folder, [truth])], "onnxruntime", run, 300)


def rows(bench: Bench) -> Iterator[list[str]]:
    yield from resnet_rows(bench)
    net, _ = instantiate(Case(unet2d, (1, 3, 64, 64)), seed=0)
    folder = bench.scratch / "unet"
    folder.mkdir()
    subject = Subject(net, sample((1, 3, 1024, 1024)), folder / MODEL)
    subject.export()
    write_data_set(folder, subject.inputs, subject.run("ort"))
    (passing,) = bench.measure([CONVCHECK, folder])
    name = "a flip in a U-Net at 1024x1024"
    yield row(name, [search_flip(folder)], "a passing check", passing.seconds, 5)
    few, many = (search_flip(chain(bench.scratch / f"chain{n}", 1, 32, n)) for n in (16, 160))
    yield row("a flip among 480 nodes", [many], "among 48", few.seconds, 15)


def report(bench: Bench) -> None:
    header = ["search", "right", "cut short", "median s", "unit", "in units", "goal"]
    print_table("Naming a cause", header, rows(bench))
