"""Runs convcheck's cases through OpenVINO's CPU device."""

import os
import sys
from typing import Any

from adapter_loop import Model, Runtime, serve
from translation import read_model, refusing, require_types

TYPES = ["float32", "float16", "bfloat16", "int8", "uint8", "int32", "int64", "bool"]


def load_runtime() -> Runtime:
    # Importing openvino reports to Intel. Older versions ignore the variable, but all use a stub
    # where the module is missing.
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    # The default is bfloat16 wherever the processor has it.
    settings = {"INFERENCE_PRECISION_HINT": "f32"}

    def load(path: str) -> Model:
        require_types(read_model(path), TYPES)
        with refusing():
            request = core.compile_model(
                core.read_model(path), "CPU", settings
            ).create_infer_request()

        def run(inputs: dict[str, Any]) -> list[Any]:
            return list(request.infer(inputs).to_tuple())

        return run

    return Runtime("openvino", openvino.__version__.partition("-")[0], load)


if __name__ == "__main__":
    serve(load_runtime)
