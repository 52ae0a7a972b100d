"""The goals of docs/performance.md in one table, after the figures that it sums up."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torch import nn

from scripts.benchmark.commands import processor_seconds
from scripts.benchmark.in_process import Times, time_model
from scripts.benchmark.layers import HELD_OUT, TUNED
from scripts.benchmark.measure import CONVCHECK, Bench, milliseconds, print_table, times
from scripts.benchmark.single_conv import SECONDS, time_conv
from scripts.benchmark.whole_runs import small_cases
from scripts.networks.architectures import UNet
from scripts.networks.calibration import sample
from scripts.networks.case_folder import MODEL, run_onnxruntime, write_data_set
from scripts.networks.export import Case, export, instantiate

# Below these, starting a process and reading the files is most of what is timed.
SHORTEST_LOAD_AND_RUN, SHORTEST_RUN = 0.010, 0.002
DENSE_MAPS = 16  # in each group
LAWS_CASES = 1667
UNET_WIDTH, SMALL, LARGE = 64, 512, 2048


def stored_case(folder: Path, case: Case, side: int) -> Path:
    """The network on a square image, with onnxruntime's outputs."""
    case = replace(case, opset=17, dynamic_axes={2: "height", 3: "width"})
    folder.mkdir()
    export(case, *instantiate(case, seed=0), folder / MODEL)
    inputs = {"input": sample((*case.shape[:2], side, side)).numpy()}
    write_data_set(folder, inputs, run_onnxruntime(folder / MODEL, inputs))
    return folder


def model_cells(name: str, t: Times) -> list[str]:
    spent = (t.peer_load_and_run, t.command, t.package, t.peer_run, t.further_set)
    ratios = (t.peer_load_and_run / t.command, t.peer_load_and_run / t.package)
    return [
        name,
        *map(milliseconds, spent),
        *map(times, ratios),
        f"{t.further_set / t.peer_run:.1f}",
    ]


def speed_summary(ratios: dict[str, float]) -> str:
    lowest = min(ratios, key=ratios.__getitem__)
    mean = times(statistics.geometric_mean(ratios.values()))
    return f"{mean}, lowest {times(ratios[lowest])} ({lowest})"


def model_rows(bench: Bench) -> Iterator[list[str]]:
    measured = {folder.name: time_model(bench, folder) for folder in bench.models()}
    header = ["model", "onnxruntime loads and runs", "command", "package", "onnxruntime runs"]
    header += ["further data set", "command's speed", "package's speed", "further, in runs"]
    print_table("Models, in ms", header, (model_cells(*item) for item in measured.items()))

    long = {n: t for n, t in measured.items() if t.peer_load_and_run > SHORTEST_LOAD_AND_RUN}
    command = speed_summary({n: t.peer_load_and_run / t.command for n, t in long.items()})
    package = speed_summary({n: t.peer_load_and_run / t.package for n, t in long.items()})
    yield [
        f"load, evaluate and judge, against onnxruntime's load and run ({len(long)} models)",
        f"command {command}; Python {package}",
        f"{times(2)} on average, never slower",
    ]
    runs = [t.further_set / t.peer_run for t in measured.values() if t.peer_run > SHORTEST_RUN]
    yield [
        f"each further data set, against onnxruntime's run ({len(runs)} models)",
        f"median {statistics.median(runs):.1f} runs, from {min(runs):.1f} to {max(runs):.1f}",
        "at most 2.5 runs",
    ]


def dense_row(bench: Bench) -> list[str]:
    layers = [layer for layer in TUNED + HELD_OUT if layer.maps >= DENSE_MAPS * layer.groups]
    peak, seconds = 0.0, dict.fromkeys(layers, float("inf"))
    for _ in range(bench.repeats):
        peak = max(peak, time_conv("peak"))
        for layer in layers:
            turn = time_conv(str(SECONDS), "float64", *layer.arguments())
            seconds[layer] = min(seconds[layer], turn)
    shares = {layer: layer.gigaflops / seconds[layer] / peak for layer in layers}
    rows = ([layer.kind, str(layer), f"{share:.0%}"] for layer, share in shares.items())
    print_table(f"Dense layers (peak {peak:.0f} GFLOP/s)", ["kind", "layer", "of peak"], rows)
    low, *_, high = ordered = sorted(shares.values())
    measured = f"{low:.0%} to {high:.0%}, median {statistics.median(ordered):.0%}"
    return [f"{len(layers)} dense layers, against the float64 peak", measured, "80% for all"]


def compare_row(bench: Bench) -> list[str]:
    case = Case(lambda: nn.Conv2d(3, 16, 3, padding=1), (1, 3, 64, 64))
    folder = stored_case(bench.scratch / "conv", case, 1024)
    _, seconds, _ = processor_seconds([CONVCHECK, "compare", folder])
    ours, check = bench.once([CONVCHECK, "compare", folder]), bench.once([CONVCHECK, folder])
    return [
        "`compare` on one conv at 1024x1024",
        f"{seconds:.1f} s of processor time, {ours.mebibytes:.0f} MiB",
        f"2 s, in a check's {check.mebibytes:.0f} MiB",
    ]


def laws_row(bench: Bench) -> list[str]:
    cost = bench.once([CONVCHECK, "laws", small_cases(bench.scratch, LAWS_CASES)])
    return [f"`laws` on {LAWS_CASES:,} small convs", f"{cost.seconds:.1f} s", "3 s"]


def unet_row(bench: Bench) -> list[str]:
    case = Case(lambda: UNet(2, 3, UNET_WIDTH, 2, nn.Sigmoid()), (1, 3, 64, 64))
    folders = [stored_case(bench.scratch / f"unet{side}", case, side) for side in (SMALL, LARGE)]
    small, large = (bench.once([CONVCHECK, folder]) for folder in folders)
    return [
        f"a {UNET_WIDTH}-channel U-Net at {LARGE}x{LARGE}, against {SMALL}x{SMALL}",
        f"{large.seconds:.1f} s and {large.mebibytes:.0f} MiB: "
        f"{times(large.seconds / small.seconds)} the time, "
        f"{times(large.mebibytes / small.mebibytes)} the memory",
        times((LARGE / SMALL) ** 2),
    ]


def report(bench: Bench) -> None:
    rows = [*model_rows(bench), dense_row(bench), compare_row(bench), laws_row(bench)]
    print_table("The goals", ["work", "measured", "goal"], [*rows, unet_row(bench)])
