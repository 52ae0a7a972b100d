"""One pytest test for each case under models/."""

import json
import subprocess

import pytest

COMMAND = ["convcheck", "check", "models", "--require-outputs", "--format", "json"]
RUN = subprocess.run(COMMAND, capture_output=True, text=True)
CASES = json.loads(RUN.stdout).get("cases", [])


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['path']} {case['name']}")
def test_case(case: dict[str, object]) -> None:
    assert case["verdict"] in ("pass", "skipped"), json.dumps(case, indent=2)


def test_whole_run() -> None:
    """Fails also if there was nothing to check."""
    assert RUN.returncode == 0, RUN.stderr
