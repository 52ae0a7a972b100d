"""Runs convcheck's cases through OpenCV's dnn module."""

import re
from collections.abc import Sequence
from typing import Any

from adapter_loop import Refused, Run, serve

# What precedes the innermost message, the function's signature and the marks of quotation.
CLUTTER = re.compile(r".*error: \(.*?\) |in function '.*?'|\n>", re.DOTALL)


def load_runtime() -> Run:
    import cv2
    import onnx

    def run(model: str, inputs: dict[str, Any]) -> Sequence[Any]:
        names = [output.name for output in onnx.load(model, load_external_data=False).graph.output]
        try:
            net = cv2.dnn.readNetFromONNX(model)
            for name, array in inputs.items():
                # Without this, the last axis of a 3-D array is taken for an image's channels.
                net.setInput(cv2.Mat(array, wrap_channels=False), name)
            return net.forward(names)
        except cv2.error as error:
            raise Refused(CLUTTER.sub("", str(error))) from error

    return run


if __name__ == "__main__":
    serve(load_runtime)
