"""The loop that every Python adapter shares. docs/testing.md describes the protocol."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TextIO

# Takes a model's path and its input arrays by name; gives the outputs in the graph's order.
Run = Callable[[str, dict[str, Any]], Sequence[Any]]
# A loaded model, which takes the inputs alone.
Model = Callable[[dict[str, Any]], Sequence[Any]]

PACKAGES = {
    "ai_edge_litert": "onnx2tf",
    "cv2": "opencv-python-headless",
    "google": "protobuf",
    "iree": "iree-base-compiler iree-base-runtime",
    "tvm": "apache-tvm",
}


class Refused(Exception):
    """The runtime declines the model. NotImplementedError says the same."""


class Runtime:
    """A `Run` that names its runtime, and keeps a model loaded while requests have its path."""

    def __init__(self, name: str, version: str, load: Callable[[str], Model]) -> None:
        self.identity = {"runtime": name, "version": version}
        self.load = load
        self.loaded: dict[str, Model] = {}

    def __call__(self, model: str, inputs: dict[str, Any]) -> Sequence[Any]:
        if model not in self.loaded:
            self.loaded.clear()
            self.loaded[model] = self.load(model)
        return self.loaded[model](inputs)


def serve(load_runtime: Callable[[], Run]) -> None:
    """Answers requests until they end. `load_runtime` does the imports and gives the runner."""
    answers = claim_standard_output()
    try:
        run = load_runtime()
        import onnx
    except ModuleNotFoundError as error:
        module = str(error.name).partition(".")[0]
        package = PACKAGES.get(module, module)
        wanted = package if package == "onnx" else f"{package} onnx"
        sys.exit(
            f"{package} is missing; run `{sys.executable} -m pip install {wanted}`, "
            "or pick another interpreter with --python"
        )
    identity = run.identity if isinstance(run, Runtime) else {}
    for line in sys.stdin.buffer:
        print(json.dumps(answer(onnx, run, json.loads(line)) | identity), file=answers, flush=True)


def claim_standard_output() -> TextIO:
    """Whatever a runtime prints from now on, from Python or from C, goes to standard error."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return answers


def answer(onnx: Any, run: Run, request: dict[str, Any]) -> dict[str, str]:
    try:
        tensors = [onnx.load_tensor(path) for path in request["inputs"]]
        outputs = run(request["model"], {t.name: onnx.numpy_helper.to_array(t) for t in tensors})
        for path, output in zip(request["outputs"], outputs, strict=True):
            onnx.save_tensor(onnx.numpy_helper.from_array(output), path)
    except (Refused, NotImplementedError) as error:
        return {"status": "unsupported", "message": str(error)}
    except Exception as error:
        return {"status": "error", "message": f"{type(error).__name__}: {error}"}
    return {"status": "ok", "message": ""}
