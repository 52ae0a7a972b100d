"""Runs convcheck's cases through LiteRT, after onnx2tf has translated them."""

from importlib.metadata import version
from typing import Any

from adapter_loop import Model, Refused, Runtime, serve
from translation import for_each_size, output_names, refusing, require_types, scratch

TYPES = ["float32", "int8", "uint8", "int32", "int64", "bool"]


def channels_first(y: Any, shape: tuple[int, ...]) -> Any:
    """onnx2tf leaves some outputs channels-last, and only their sizes tell which."""
    if y.ndim != len(shape) or y.ndim < 3:
        return y
    moved = y.transpose(0, -1, *range(1, y.ndim - 1))
    if y.shape == moved.shape and y.shape[1] > 1:
        raise Refused("the adapter cannot tell the layout of an output whose sizes are all equal")
    return min(y, moved, key=lambda v: sum(abs(a - b) for a, b in zip(v.shape, shape, strict=True)))


def in_order(details: list[Any], names: list[str]) -> list[Any]:
    """onnx2tf keeps plain names, but not always their order."""
    by_name = {detail["name"]: detail for detail in details}
    if len(details) == len(names) == 1:
        return details
    if by_name.keys() != set(names):
        raise Refused("the adapter cannot match the names that onnx2tf gave to the model's")
    return [by_name[name] for name in names]


def load_runtime() -> Runtime:
    import onnx
    from ai_edge_litert.interpreter import Interpreter
    from onnx2tf.onnx2tf import convert

    def translate(model: Any) -> Model:
        require_types(model, TYPES)
        inferred = onnx.shape_inference.infer_shapes(model).graph.output
        shapes = [tuple(d.dim_value for d in y.type.tensor_type.shape.dim) for y in inferred]
        with scratch() as folder:
            (folder / "model.onnx").write_bytes(model.SerializeToString())
            with refusing():
                convert(
                    str(folder / "model.onnx"),
                    output_folder_path=str(folder),
                    keep_shape_absolutely_input_names=[value.name for value in model.graph.input],
                    not_use_onnxsim=True,  # which is a runtime of its own here
                    not_use_opname_auto_generate=True,
                    non_verbose=True,
                )
            flatbuffer = (folder / "model_float32.tflite").read_bytes()
        with refusing():
            interpreter = Interpreter(model_content=flatbuffer)
            interpreter.allocate_tensors()

        def run(inputs: dict[str, Any]) -> list[Any]:
            sources = in_order(interpreter.get_input_details(), list(inputs))
            sinks = in_order(interpreter.get_output_details(), output_names(model))
            for source, array in zip(sources, inputs.values(), strict=True):
                if source["dtype"] != array.dtype or tuple(source["shape"]) != array.shape:
                    raise Refused("onnx2tf changed an input's type or layout")
                interpreter.set_tensor(source["index"], array)
            interpreter.invoke()
            outputs = [interpreter.get_tensor(sink["index"]) for sink in sinks]
            return [channels_first(y, shape) for y, shape in zip(outputs, shapes, strict=True)]

        return run

    versions = f"{version('ai-edge-litert')} (onnx2tf {version('onnx2tf')})"
    return Runtime("litert", versions, for_each_size(translate))


if __name__ == "__main__":
    serve(load_runtime)
