"""`diff` beside Polygraphy and onnxruntime's qdq_loss_debug, each comparing every layer."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from scripts.benchmark.measure import CONVCHECK, Bench, Command, Cost, print_table, times
from scripts.networks import conversions, dumps
from scripts.networks.case_folder import DATA_SET, MODEL, read_tensors

# As in onnxruntime's own example of the tool.
QDQ_LOSS_DEBUG = """
import sys, onnx
from onnxruntime.quantization import CalibrationDataReader, qdq_loss_debug as debug
first, second, data, folder = sys.argv[1:]
x = onnx.load_tensor(data)
def activations(model, augmented):
    debug.modify_model_output_intermediate_tensors(model, augmented)
    return debug.collect_activations(augmented, [{x.name: onnx.numpy_helper.to_array(x)}])
floats, levels = activations(first, folder + "/a.onnx"), activations(second, folder + "/b.onnx")
print(debug.compute_activation_error(debug.create_activation_matching(levels, floats)))
"""


def row(work: str, peer: str, ours: Cost, theirs: Cost) -> list[str]:
    ratios = [times(theirs.seconds / ours.seconds), times(ours.mebibytes / theirs.mebibytes)]
    return [work, *ours.cells(), peer, *theirs.cells(), *ratios]


def rows(bench: Bench) -> Iterator[list[str]]:
    folder, root = bench.model("resnet50"), bench.scratch / "layers"
    root.mkdir()
    first, copy, qdq = root / "first.onnx", root / "copy.onnx", root / "qdq.onnx"
    data, dump, saved = folder / DATA_SET / "input_0.pb", root / "dump.npz", root / "outputs.json"
    inputs = read_tensors(folder, "input")
    onnx.save(onnx.load(folder / MODEL), first)
    conversions.optimise(first, "basic")  # Polygraphy would compare its shapes too
    model = onnx.load(first)
    for path in (copy, qdq):
        onnx.save(model, path)
    logging.disable(logging.WARNING)
    conversions.quantize_qdq(qdq, list(inputs.values()))
    np.savez(dump, *dumps.onnxruntime_dump(model, inputs).values())

    polygraphy: Command = [sys.executable, Path(sys.executable).with_name("polygraphy"), "run"]
    every_layer = ["--onnxrt", "--onnx-outputs", "mark", "all"]
    save, load, diff, trace = bench.measure(
        [*polygraphy, first, *every_layer, "--save-outputs", saved],
        [*polygraphy, copy, *every_layer, "--load-outputs", saved],
        [CONVCHECK, "diff", first, copy, "--input", data],
        [CONVCHECK, first, "--input", data, "--trace", dump],
    )
    both = Cost(save.seconds + load.seconds, max(save.mebibytes, load.mebibytes))
    yield row("two models", "Polygraphy, saving and loading", diff, both)
    yield row("a model and a dump", "Polygraphy, loading", trace, load)
    diff, debug = bench.measure(
        [CONVCHECK, "diff", first, qdq, "--input", data],
        [sys.executable, "-c", QDQ_LOSS_DEBUG, first, qdq, data, root],
    )
    yield row("a model and its QDQ form", "`qdq_loss_debug`", diff, debug)


def report(bench: Bench) -> None:
    header = ["compares", "convcheck ms", "MiB", "peer", "ms", "MiB", "speed", "memory"]
    print_table("Every layer of ResNet-50 (goal: 5 times, in half the memory)", header, rows(bench))
