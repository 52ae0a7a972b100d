"""Runs `convcheck fix`, and holds the model that it writes against two peers."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from scripts.networks.case_folder import MODEL, Array, run_onnxruntime
from scripts.verify.harness import run_convcheck

OPSETS = (7, 9, 10, 11, 13, 19, 22)


def repair(convcheck: Path, folder: Path, *options: str) -> tuple[Path, dict[str, Any]]:
    """The new model's path, and the report, which has an "error" if fix refuses."""
    fixed = folder / "fixed" / MODEL
    return fixed, run_convcheck(convcheck, "fix", folder, "-o", fixed, *options, may_refuse=True)


def mistake(model: Path, x: Array, y: Array) -> str | None:
    try:
        actual = run_onnxruntime(model, {"x": x})["y"]
    except Exception as error:  # onnxruntime's errors share no base class
        return f"onnxruntime: {error}"
    if actual.shape != y.shape:
        return f"shape {actual.shape}, not {y.shape}"
    return None if np.allclose(actual, y, rtol=1e-4, atol=1e-4) else "other values"


def objection(model: Path) -> str | None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return f"onnx.checker: {error}"
    return None
