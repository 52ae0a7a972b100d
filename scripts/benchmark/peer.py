"""What a user would write in Python instead of calling convcheck.

peer.py onnxruntime|onnxruntime-small|reference FOLDER   compare every case below the folder
peer.py run FOLDER OUT                                   write onnxruntime's outputs
peer.py validate MODEL                                   run onnx's checker and shape inference

Each mode imports only what it needs, as the imports are part of its time.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx


def read_tensors(folder: Path, role: str) -> dict[str, Any]:
    tensors = map(onnx.load_tensor, folder.glob(f"test_data_set_0/{role}_*.pb"))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def open_model(runtime: str, model: Path) -> Any:
    if runtime == "reference":
        from onnx.reference import ReferenceEvaluator

        return ReferenceEvaluator(onnx.load(model))
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # printing warnings would only cost it time
    if runtime == "onnxruntime-small":  # its fastest settings for tiny models
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def compare(runtime: str, root: Path) -> None:
    agreeing = 0
    for model in root.rglob("model.onnx"):
        stored = read_tensors(model.parent, "output")
        outputs = open_model(runtime, model).run(list(stored), read_tensors(model.parent, "input"))
        pairs = zip(outputs, stored.values(), strict=True)
        agreeing += all(np.allclose(y, expected, rtol=1e-3, atol=1e-3) for y, expected in pairs)
    print(agreeing, "agree")


def run(folder: Path, out: Path) -> None:
    inputs = read_tensors(folder, "input")
    outputs = open_model("onnxruntime", folder / "model.onnx").run(None, inputs)
    out.mkdir(exist_ok=True)
    for role, values in (("input", inputs.values()), ("output", outputs)):
        for index, value in enumerate(values):
            onnx.save_tensor(onnx.numpy_helper.from_array(value), out / f"{role}_{index}.pb")


if __name__ == "__main__":
    mode, path = sys.argv[1], Path(sys.argv[2])
    if mode == "validate":
        onnx.checker.check_model(str(path), full_check=True)
    elif mode == "run":
        run(path, Path(sys.argv[3]))
    else:
        compare(mode, path)
