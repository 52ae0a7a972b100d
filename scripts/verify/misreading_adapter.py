"""An adapter that computes single convs with PyTorch, making the mistake that it is given."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import onnx

from scripts.adapters.adapter_loop import serve
from scripts.verify.conformance import read_node
from scripts.verify.misreadings import Reading, variants


def run(model: str, inputs: dict[str, Any]) -> list[Any]:
    node = read_node(onnx.load(model), list(inputs.values()))
    right = Reading(node.astype(np.float64))
    wrong = [variant for cause in sys.argv[1:] for variant in variants(cause, right)]
    return [(wrong[0] if wrong else right).output().astype(node.x.dtype)]


if __name__ == "__main__":
    serve(lambda: run)
