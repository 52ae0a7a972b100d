"""Case folders in ONNX's test layout, and onnxruntime's outputs for them."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime as ort

Array = npt.NDArray[Any]
Tensors = Mapping[str, Array]

MODEL = "model.onnx"
DATA_SET = "test_data_set_0"


def write_data_set(folder: Path, inputs: Tensors, outputs: Tensors) -> None:
    """Stores the tensors beside the model in `folder`."""
    data = folder / DATA_SET
    data.mkdir(parents=True, exist_ok=True)
    for role, tensors in (("input", inputs), ("output", outputs)):
        for index, (name, value) in enumerate(tensors.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(value, name), data / f"{role}_{index}.pb")


def store_case(folder: Path, model: onnx.ModelProto, inputs: Tensors, outputs: Tensors) -> None:
    write_data_set(folder, inputs, outputs)
    onnx.save(model, folder / MODEL)


def read_tensors(folder: Path, role: str, data_set: str = DATA_SET) -> dict[str, Array]:
    """The stored tensors of one role, "input" or "output", by name."""
    paths = sorted((folder / data_set).glob(f"{role}_*.pb"), key=lambda p: (len(p.name), p.name))
    tensors = (onnx.load_tensor(path) for path in paths)
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def run_onnxruntime(
    model: Path | onnx.ModelProto,
    inputs: Tensors,
    optimise: bool = True,
    weights: Path | None = None,
) -> dict[str, Array]:
    """The model's outputs by name, computed on one CPU thread. `weights` has its external data."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised as well
    # Without this, the fast int8 kernels on AVX2 are off by as much as a faulty conv.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if weights:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(weights))
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    runtime = ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in runtime.get_outputs()]
    return dict(zip(names, runtime.run(names, dict(inputs)), strict=True))


def inner_values(model: onnx.ModelProto, inputs: Tensors, names: Iterable[str]) -> dict[str, Array]:
    """The outputs and then the named tensors, without onnxruntime's optimisation."""
    exposed = copy.deepcopy(model)
    listed = {"", *(value.name for value in model.graph.output)}
    extra = (name for name in dict.fromkeys(names) if name not in listed)
    exposed.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, extra))
    return run_onnxruntime(exposed, inputs, optimise=False)


def relative_error(actual: Tensors, stored: Tensors) -> float:
    """The largest relative rms error among the outputs; infinite if a shape differs."""
    if any(actual[name].shape != y.shape for name, y in stored.items()):
        return np.inf
    wide = {name: y.astype(np.float64) for name, y in stored.items()}
    errors = [np.linalg.norm(actual[name] - y) / np.linalg.norm(y) for name, y in wide.items()]
    return float(np.max(errors))
