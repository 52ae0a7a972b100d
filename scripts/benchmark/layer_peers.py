"""`diff` beside Polygraphy and onnxruntime's qdq_loss_debug, each comparing every layer.

Usage: python -m scripts.benchmark.layer_peers CONVCHECK CASE_FOLDER
"""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxslim

from scripts.networks import conversions, dumps
from scripts.networks.case_folder import DATA_SET, MODEL, read_tensors

Command = Sequence[str | Path]

REPEATS = 3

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


def measure(commands: Sequence[Command], log: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak MiB of commands that run in turn; the least of a few runs."""
    rounds = []
    for _ in range(REPEATS):
        costs = []
        for command in commands:
            timed = ["/usr/bin/time", "--quiet", "--format=%e %U %S %M", "-o", log, *command]
            run = subprocess.run(timed, capture_output=True, check=False)
            if run.returncode not in (0, 1) or b"Traceback" in run.stderr:
                sys.exit(f"{command[0]}: {(run.stdout + run.stderr)[-2000:].decode()}")
            costs.append([float(word) for word in log.read_text().split()])
        seconds, user, system, kibibytes = zip(*costs, strict=True)
        rounds.append((sum(seconds), sum(user) + sum(system), max(kibibytes) / 1024))
    seconds, cpu, memory = map(min, zip(*rounds, strict=True))
    return seconds, cpu, memory


def main() -> None:
    convcheck, folder = Path(sys.argv[1]), Path(sys.argv[2])
    logging.disable(logging.WARNING)
    inputs = read_tensors(folder, "input")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        first, copy, qdq = root / "first.onnx", root / "copy.onnx", root / "qdq.onnx"
        model = onnxslim.slim(onnx.load(folder / MODEL))
        for path in (first, copy, qdq):
            onnx.save(model, path)
        conversions.quantize_qdq(qdq, list(inputs.values()))
        np.savez(root / "dump.npz", *dumps.onnxruntime_dump(model, inputs).values())
        data = folder / DATA_SET / "input_0.pb"
        run: Command = [Path(sys.executable).with_name("polygraphy"), "run", "--onnxrt"]
        every_layer = ["--onnx-outputs", "mark", "all"]
        saved = root / "outputs.json"
        rows: dict[str, Sequence[Command]] = {
            "convcheck diff": [[convcheck, "diff", first, copy, "--input", data]],
            "convcheck --trace": [
                [convcheck, first, "--input", data, "--trace", root / "dump.npz"]
            ],
            "Polygraphy, two models": [
                [*run, first, *every_layer, "--save-outputs", saved],
                [*run, copy, *every_layer, "--load-outputs", saved],
            ],
            "convcheck diff, QDQ": [[convcheck, "diff", first, qdq, "--input", data]],
            "qdq_loss_debug": [[sys.executable, "-c", QDQ_LOSS_DEBUG, first, qdq, data, root]],
        }
        print(f"load average {os.getloadavg()[0]:.1f}\n\n| | s | CPU s | MiB |\n|---|---|---|---|")
        for title, commands in rows.items():
            seconds, cpu, memory = measure(commands, root / "cost")
            print(f"| {title} | {seconds:.2f} | {cpu:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
