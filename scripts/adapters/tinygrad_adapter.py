"""Runs convcheck's cases through tinygrad's CPU device, or the one that $DEV names."""

import os
from importlib.metadata import version
from typing import Any

from adapter_loop import Model, Runtime, serve
from translation import for_each_size, refusing


def load_runtime() -> Runtime:
    os.environ.setdefault("DEV", "CPU")
    os.environ.setdefault("CACHELEVEL", "0")  # or every case's kernels stay in the user's cache
    from tinygrad import Tensor
    from tinygrad.nn.onnx import OnnxRunner

    (Tensor([1.0]) + 1).numpy()  # a missing compiler ends the run here, and fails no case

    def translate(model: Any) -> Model:
        with refusing():
            runner = OnnxRunner(Tensor(model.SerializeToString()))

        def run(inputs: dict[str, Any]) -> list[Any]:
            tensors = {name: Tensor(array.copy()) for name, array in inputs.items()}
            with refusing():  # this only builds the graph
                outputs = runner(tensors)
            return [output.numpy() for output in outputs.values()]

        return run

    return Runtime("tinygrad", version("tinygrad"), for_each_size(translate))


if __name__ == "__main__":
    serve(load_runtime)
