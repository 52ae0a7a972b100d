"""Runs convcheck's cases through MNN's converter and its CPU back end."""

import sys
from importlib.metadata import version
from typing import Any

from adapter_loop import Model, Refused, Runtime, serve
from translation import output_names, read_model, refusing, require_types, scratch


def load_runtime() -> Runtime:
    # Importing this module installs a package and reports to Alibaba. `_tools` is the converter
    # without it.
    sys.modules["MNN.tools.utils.log"] = None  # type: ignore[assignment]
    import _tools
    import MNN

    expr = MNN.expr
    types = {"float32": expr.float, "uint8": expr.uint8, "int8": expr.int8, "int32": expr.int}

    def load(path: str) -> Model:
        model = read_model(path)
        require_types(model, list(types))
        constants = {tensor.name for tensor in model.graph.initializer}
        names = [value.name for value in model.graph.input if value.name not in constants]
        with scratch() as folder:
            converted = folder / "model.mnn"
            with refusing():
                _tools.mnnconvert(
                    ["", "-f", "ONNX", "--modelFile", path, "--MNNModel", str(converted)]
                )
            if not converted.exists():
                raise Refused("MNN's converter wrote no model")
            with refusing():
                module = MNN.nn.load_module_from_file(
                    str(converted),
                    names,
                    output_names(model),
                    precision_mode=expr.PrecisionMode.High,
                )

        def run(inputs: dict[str, Any]) -> list[Any]:
            arrays = [inputs[name].copy() for name in names]
            given = [expr.const(a, list(a.shape), expr.NCHW, types[a.dtype.name]) for a in arrays]
            outputs = module.forward(given)
            if not outputs:
                raise RuntimeError("MNN's forward gave no output")
            return [expr.convert(output, expr.NCHW).read().copy() for output in outputs]

        return run

    return Runtime("mnn", version("MNN"), load)


if __name__ == "__main__":
    serve(load_runtime)
