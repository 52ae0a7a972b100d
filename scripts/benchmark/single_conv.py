"""The operator alone, against PyTorch in float64 and against the processor's peak."""

from __future__ import annotations

import statistics
import subprocess
import time
from collections.abc import Iterator

import torch

from scripts.benchmark.layers import HELD_OUT, TUNED, Layer
from scripts.benchmark.measure import CONVCHECK, Bench, print_table, times

SECONDS = 0.05  # for one side's turn on one layer
PAUSE = 0.25  # OpenMP's idle threads may spin for 0.2 s, and would take one of our cores


def time_conv(*arguments: str) -> float:
    return float(subprocess.check_output([CONVCHECK.with_name("time_conv"), *arguments]))


def time_torch(layer: Layer) -> float:
    shapes = (layer.x, layer.weight_shape, (layer.maps,))
    operands = [torch.rand(shape, dtype=torch.float64) - 0.5 for shape in shapes]
    name = f"conv{'_transpose' if layer.transposed else ''}{len(layer.x) - 2}d"
    conv = getattr(torch.nn.functional, name)
    window = {"stride": layer.stride, "dilation": layer.dilation, "padding": layer.pad}
    calls: list[float] = []
    with torch.inference_mode():
        while len(calls) < 3 or sum(calls) < SECONDS:
            start = time.perf_counter()
            conv(*operands, groups=layer.groups, **window)
            calls.append(time.perf_counter() - start)
    time.sleep(PAUSE)
    return min(calls)


def rows(bench: Bench, layers: list[Layer], peak: float) -> Iterator[list[str]]:
    ratios = []
    for layer in layers:
        rounds = [
            (time_conv(str(SECONDS), "float64", *layer.arguments()), time_torch(layer))
            for _ in range(bench.repeats)
        ]
        ours, theirs = (layer.gigaflops / min(side) for side in zip(*rounds, strict=True))
        ratios.append(ours / theirs)
        speeds = [f"{ours:.0f}", f"{ours / peak:.0%}", f"{theirs:.1f}", times(ratios[-1])]
        yield [layer.kind, str(layer), *speeds]
    yield ["**geometric mean**", "", "", "", "", f"**{times(statistics.geometric_mean(ratios))}**"]


def report(bench: Bench) -> None:
    peak = max(time_conv("peak") for _ in range(bench.repeats))
    header = ["kind", "layer", "convcheck", "of peak", "PyTorch", "speed"]
    for name, layers in (("used in tuning", TUNED), ("not used in tuning", HELD_OUT)):
        title = f"The operator in GFLOP/s (peak {peak:.0f}), on layers {name}"
        print_table(title, header, rows(bench, layers, peak))
