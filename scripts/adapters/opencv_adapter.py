"""Runs convcheck's cases through OpenCV's dnn module."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from adapter_loop import Model, Refused, Run, Runtime, serve

# What precedes the innermost message, the function's signature and the marks of quotation.
CLUTTER = re.compile(r".*error: \(.*?\) |in function '.*?'|\n>", re.DOTALL)


def load_runtime() -> Run:
    import cv2
    import onnx

    @contextmanager
    def refusing() -> Iterator[None]:
        try:
            yield
        except cv2.error as error:
            raise Refused(CLUTTER.sub("", str(error))) from error

    @refusing()
    def load(path: str) -> Model:
        names = [output.name for output in onnx.load(path, load_external_data=False).graph.output]
        net = cv2.dnn.readNetFromONNX(path)

        @refusing()
        def run(inputs: dict[str, Any]) -> Sequence[Any]:
            for name, array in inputs.items():
                # Without this, the last axis of a 3-D array is taken for an image's channels.
                net.setInput(cv2.Mat(array, wrap_channels=False), name)
            return net.forward(names)

        return run

    return Runtime("OpenCV", cv2.__version__, load)


if __name__ == "__main__":
    serve(load_runtime)
