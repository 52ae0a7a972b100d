"""What the adapters share whose runtime translates a model before it runs it."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from adapter_loop import Model, Refused

# Several translators fold constants with onnxruntime, some with a copy of their own.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@contextmanager
def refusing() -> Iterator[None]:
    """Goes around a runtime's own loading, and nothing else: what it raises there is a refusal."""
    try:
        yield
    except (ImportError, OSError, MemoryError):
        raise  # a broken installation or a full disk says nothing of the model
    except Exception as error:
        root: BaseException = error
        while root.__cause__:
            root = root.__cause__
        raise Refused(last_line(str(root)) or type(root).__name__) from error


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def read_model(path: str) -> Any:
    import onnx

    return onnx.load(path)


def output_names(model: Any) -> list[str]:
    return [output.name for output in model.graph.output]


def require_types(model: Any, names: Sequence[str]) -> None:
    """Refuses inputs and outputs that the runtime would silently hold in another type."""
    import onnx

    for value in [*model.graph.input, *model.graph.output]:
        name = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name
        if name not in names:
            raise Refused(f"it does not compute in {name}")


def for_each_size(translate: Callable[[Any], Model]) -> Callable[[str], Model]:
    """For a translator that needs static sizes: it gets the model anew for each size of input."""

    def load(path: str) -> Model:
        model = read_model(path)
        translated: dict[tuple[Any, ...], Model] = {}

        def run(inputs: dict[str, Any]) -> Sequence[Any]:
            sizes = tuple(array.shape for array in inputs.values())
            if sizes not in translated:
                translated[sizes] = translate(with_sizes(model, inputs))
            return translated[sizes](inputs)

        return run

    return load


def with_sizes(model: Any, inputs: dict[str, Any]) -> Any:
    sized = type(model)()
    sized.CopyFrom(model)
    for value in sized.graph.input:
        if value.name in inputs:
            dimensions = value.type.tensor_type.shape.dim
            del dimensions[:]
            for size in inputs[value.name].shape:
                dimensions.add(dim_value=size)
    return sized
