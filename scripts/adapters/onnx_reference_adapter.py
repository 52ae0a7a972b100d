"""Runs convcheck's cases through onnx.reference."""

from adapter_loop import Run, serve


def load_runtime() -> Run:
    from onnx import load
    from onnx.reference import ReferenceEvaluator

    return lambda model, inputs: ReferenceEvaluator(load(model)).run(None, inputs)


if __name__ == "__main__":
    serve(load_runtime)
