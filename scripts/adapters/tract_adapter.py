"""Runs convcheck's cases through tract."""

from importlib.metadata import version
from typing import Any

from adapter_loop import Model, Runtime, serve
from translation import for_each_size, refusing, require_types, scratch

TYPES = ["float64", "float32", "float16", "int8", "uint8", "int32", "int64", "bool"]


def load_runtime() -> Runtime:
    import tract

    def translate(model: Any) -> Model:
        require_types(model, TYPES)
        with scratch() as folder:
            path = folder / "model.onnx"
            path.write_bytes(model.SerializeToString())
            with refusing():
                runnable = tract.onnx().load(path).into_model().into_runnable()
        return lambda inputs: [y.to_numpy().copy() for y in runnable.run(list(inputs.values()))]

    return Runtime("tract", version("tract"), for_each_size(translate))


if __name__ == "__main__":
    serve(load_runtime)
