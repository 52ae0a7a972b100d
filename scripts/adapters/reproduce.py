"""Runs model.onnx on each test_data_set_* beside this file, and compares with the right outputs.

It needs onnx and the runtime, which it drives through the adapter that reproduce.json names. The
exit status is 1 for as long as the runtime goes wrong.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

HERE = Path(__file__).resolve().parent
SHOWN = 20


def read(path: Path) -> Any:
    return onnx.numpy_helper.to_array(onnx.load_tensor(str(path))).astype(np.float64)


def agrees(expected: Any, actual: Any, tolerance: float, relative: float) -> bool:
    if actual.shape != expected.shape:
        print(f"  the shape is {actual.shape}, but should be {expected.shape}")
        return False
    near = np.isclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True)
    wrong = np.argwhere(~(near | np.isclose(actual, expected, rtol=relative, atol=0)))
    print(f"  {len(wrong)} of {expected.size} values are off by more than {tolerance:.3g}")
    for index in wrong[:SHOWN]:
        place = tuple(index)
        print(f"  {index}: expected {expected[place]}, actual {actual[place]}")
    return len(wrong) == 0


def request_for(data_set: Path, scratch: Path) -> dict[str, Any]:
    return {
        "model": str(HERE / "model.onnx"),
        "inputs": [str(path) for path in sorted(data_set.glob("input_*.pb"))],
        "outputs": [
            str(scratch / f"{data_set.name}-{path.name}")
            for path in sorted(data_set.glob("output_*.pb"))
        ],
    }


def ask(settings: dict[str, Any], requests: list[dict[str, Any]]) -> list[str]:
    """One process gets all the requests, so that a loaded model can carry state between them."""
    return subprocess.run(
        ([sys.executable] if settings["python"] else []) + settings["command"],
        cwd=HERE / settings["folder"],
        input="".join(json.dumps(request) + "\n" for request in requests),
        stdout=subprocess.PIPE,
        text=True,
        timeout=settings["timeout"] * (len(requests) + 1),
        check=False,
    ).stdout.splitlines()


def main() -> int:
    settings = json.loads((HERE / "reproduce.json").read_text())
    data_sets = sorted(HERE.glob("test_data_set_*"))
    right = True
    with tempfile.TemporaryDirectory() as scratch:
        requests = [request_for(data_set, Path(scratch)) for data_set in data_sets]
        answers = ask(settings, requests)
        if len(answers) != len(requests):
            print(f"{len(answers)} lines came back for {len(requests)} requests: {answers}")
            return 1
        for data_set, request, answer in zip(data_sets, requests, answers, strict=True):
            print(f"{data_set.name}: {answer}")
            if json.loads(answer)["status"] != "ok":
                return 1
            for i, path in enumerate(request["outputs"]):
                expected = read(data_set / f"output_{i}.pb")
                right &= agrees(
                    expected, read(Path(path)), settings["tolerance"], settings["relative"]
                )
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
