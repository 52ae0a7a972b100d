"""One pytest test for each case folder under models/. Needs the convcheck package."""

from pathlib import Path

import pytest

import convcheck

FOLDERS = sorted({model.parent for model in Path("models").rglob("*.onnx")})


@pytest.mark.parametrize("folder", FOLDERS, ids=str)
def test_model(folder: Path) -> None:
    convcheck.check(folder, all=True).assert_passed()


def test_there_are_models() -> None:
    assert FOLDERS
