"""Runs convcheck's cases through onnx.reference."""

from adapter_loop import Model, Refused, Run, Runtime, serve


def load_runtime() -> Run:
    import onnx
    from onnx.reference import ReferenceEvaluator

    def load(path: str) -> Model:
        model = onnx.load(path)
        try:
            evaluator = ReferenceEvaluator(model)
        except RuntimeError as error:  # it lacks an operator, or that version of it
            raise Refused(str(error)) from error
        return lambda inputs: evaluator.run(None, inputs)

    return Runtime("onnx.reference", onnx.__version__, load)


if __name__ == "__main__":
    serve(load_runtime)
