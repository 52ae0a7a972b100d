"""Write the README's failing case: the segmenter as an exporter that flips one kernel saves it."""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "testcases/networks/segmenter"
TARGET = ROOT / "examples/flipped"


def main() -> None:
    shutil.copytree(SOURCE, TARGET, dirs_exist_ok=True)
    model = onnx.load(TARGET / "model.onnx")
    node = next(node for node in model.graph.node if node.op_type == "ConvTranspose")
    weights = next(tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
    flipped = np.flip(onnx.numpy_helper.to_array(weights), axis=(2, 3))
    weights.CopyFrom(onnx.numpy_helper.from_array(flipped, weights.name))
    onnx.save(model, TARGET / "model.onnx")


if __name__ == "__main__":
    main()
