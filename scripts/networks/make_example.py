"""Write the README's failing case: the segmenter as an exporter that flips one kernel saves it."""

from __future__ import annotations

import shutil
from pathlib import Path

import onnx

from scripts.networks.case_folder import MODEL
from scripts.networks.weights import with_faults

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "testcases/networks/segmenter"
TARGET = ROOT / "examples/flipped"


def main() -> None:
    shutil.copytree(SOURCE, TARGET, dirs_exist_ok=True)
    model = onnx.load(SOURCE / MODEL)
    (conv,) = (node.name for node in model.graph.node if node.op_type == "ConvTranspose")
    onnx.save(with_faults(model, [(conv, "flipped")]), TARGET / MODEL)


if __name__ == "__main__":
    main()
