"""How time and memory grow with ten times the work."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from scripts.benchmark.measure import CONVCHECK, Bench, print_table, times
from scripts.benchmark.whole_runs import CASES_PER_FOLDER, small_cases
from scripts.networks.case_folder import MODEL, run_onnxruntime, write_data_set

CHANNELS, HEIGHT = 32, 96


def chain(folder: Path, batch: int = 2, width: int = 96, convs: int = 16) -> Path:
    """A case of 3x3 convs, each followed by Relu and an addition of its input."""
    helper, rng = onnx.helper, np.random.default_rng(0)
    nodes, weights = [], []
    for i in range(convs):
        w = rng.normal(0, 0.002, (CHANNELS, CHANNELS, 3, 3)).astype(np.float32)
        weights.append(onnx.numpy_helper.from_array(w, f"w{i}"))
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"c{i}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{i}"], [f"r{i}"]),
            helper.make_node("Add", [f"x{i}", f"r{i}"], [f"x{i + 1}"]),
        ]
    shape = (batch, CHANNELS, HEIGHT, width)
    x, y = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, shape) for i in (0, convs)
    )
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    inputs = {"x0": rng.normal(size=shape).astype(np.float32)}
    write_data_set(folder, inputs, run_onnxruntime(model, inputs))
    onnx.save(model, folder / MODEL)
    return folder


def rows(bench: Bench) -> Iterator[list[str]]:
    base, cases = chain(bench.scratch / "chain"), small_cases(bench.scratch)
    pairs = {
        "batch, from 2": (base, chain(bench.scratch / "batch", batch=20)),
        "area, from 96x96": (base, chain(bench.scratch / "area", width=960)),
        "nodes, from 48": (base, chain(bench.scratch / "nodes", convs=160)),
        f"cases, from {CASES_PER_FOLDER}": (cases / "0", cases),
    }
    for name, folders in pairs.items():
        small, large = bench.measure(*([CONVCHECK, folder] for folder in folders))
        growth = [times(large.seconds / small.seconds), times(large.mebibytes / small.mebibytes)]
        yield [name, *small.cells(), *large.cells(), *growth]


def report(bench: Bench) -> None:
    header = ["ten times the", "before, ms", "MiB", "after, ms", "MiB", "time", "memory"]
    print_table("Growth", header, rows(bench))
