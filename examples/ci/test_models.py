"""One pytest test for each case folder under models/."""

import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("model", sorted(Path("models").rglob("*.onnx")), ids=str)
def test_model(model: Path) -> None:
    run = subprocess.run(["convcheck", "check", model], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
