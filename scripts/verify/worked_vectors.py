"""Confirm with PyTorch the outputs in YAML case files, and that each `catches` list is true."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import yaml

from scripts.networks.case_folder import Array
from scripts.verify.deformable import Deformable
from scripts.verify.harness import Tally
from scripts.verify.misreadings import Reading, variants
from scripts.verify.node import Node, evaluate

TYPES = {
    "float64": np.float64,
    "float32": np.float32,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
}


def read_tensor(entry: dict[str, Any]) -> Array:
    return np.array(entry["data"], np.float64).reshape(entry["shape"])


def read_node(case: dict[str, Any]) -> Node:
    x, w = read_tensor(case["x"]), read_tensor(case["w"])
    b = read_tensor(case["b"]) if "b" in case else None
    return Node(case["op"], x, w, b, case.get("attributes", {}))


def readings(case: dict[str, Any], cause: str | None) -> list[Array]:
    """The case's right output, or its outputs with each variant of a cause."""
    if case["op"] == "DeformConv":
        tensors = {
            key: read_tensor(case[key]) for key in ("x", "w", "offset", "b", "mask") if key in case
        }
        node = Deformable(**tensors, attributes=case.get("attributes", {}))
        return [(node.mistaken(cause) if cause else node).output()]
    if cause is None:
        return [evaluate(read_node(case))]
    return [variant.output() for variant in variants(cause, Reading(read_node(case)))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("testcases"))
    outputs, catches = Tally(), Tally()
    for path in sorted(parser.parse_args().folder.glob("*.cases.yaml")):
        for case in yaml.safe_load(path.read_text(encoding="utf-8"))["cases"]:
            exact, stored = readings(case, None)[0], read_tensor(case["y"])
            rounded = exact.astype(TYPES[case.get("dtype", "float32")]).astype(np.float64)
            outputs.record(path.name, np.array_equal(rounded, stored, True), case["name"])
            for cause in case.get("catches", []):
                shown = any(not np.array_equal(y, exact, True) for y in readings(case, cause))
                catches.record(path.name, shown, f"{case['name']}: {cause}")
    return 0 if all([outputs.report("outputs equal"), catches.report("causes caught")]) else 1


if __name__ == "__main__":
    sys.exit(main())
