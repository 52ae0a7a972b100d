"""Runs convcheck's cases through onnx.reference."""

from adapter_loop import Model, Run, Runtime, serve


def load_runtime() -> Run:
    import onnx
    from onnx.reference import ReferenceEvaluator

    def load(path: str) -> Model:
        evaluator = ReferenceEvaluator(onnx.load(path))
        return lambda inputs: evaluator.run(None, inputs)

    return Runtime("onnx.reference", onnx.__version__, load)


if __name__ == "__main__":
    serve(load_runtime)
