"""Runs convcheck's cases through LiteRT, after onnx2tf has translated them."""

from importlib.metadata import version
from typing import Any

from adapter_loop import Model, Refused, Runtime, serve
from translation import for_each_size, refusing, require_types, scratch

TYPES = ["float32", "int8", "uint8", "int32", "int64", "bool"]


def channels_first(y: Any, shape: tuple[int, ...]) -> Any:
    """onnx2tf leaves some outputs channels-last, and only their sizes tell which."""
    if y.ndim != len(shape) or y.ndim < 3:
        return y
    moved = y.transpose(0, -1, *range(1, y.ndim - 1))
    fitting = [v for v in (y, moved) if v.shape == shape]
    fitting = fitting or [v for v in (y, moved) if v.shape[1] == shape[1]]
    if len(fitting) == 2 and y.shape == moved.shape and shape[1] > 1:
        raise Refused("the adapter cannot tell the layout of an output whose sizes are all equal")
    return fitting[0] if fitting else y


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
            for detail, array in zip(interpreter.get_input_details(), inputs.values(), strict=True):
                interpreter.set_tensor(detail["index"], array)
            interpreter.invoke()
            outputs = [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]
            return [channels_first(y, shape) for y, shape in zip(outputs, shapes, strict=True)]

        return run

    versions = f"{version('ai-edge-litert')} (onnx2tf {version('onnx2tf')})"
    return Runtime("litert", versions, for_each_size(translate))


if __name__ == "__main__":
    serve(load_runtime)
