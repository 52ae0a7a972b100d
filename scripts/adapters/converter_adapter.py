"""Runs convcheck's cases through a converter from ONNX to ONNX, and evaluates what it writes.

`convcheck test` evaluates it itself. In a kept reproducer, onnxruntime does, without optimising.
"""

import argparse
import os
import subprocess
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from adapter_loop import Model, Refused, Runtime, serve
from translation import last_line, read_model, refusing, scratch


def import_converter(name: str) -> Callable[[Any], Any]:
    if name == "onnxslim":
        import onnxslim

        return onnxslim.slim
    if name == "onnxsim":
        import onnxsim

        return lambda model: onnxsim.simplify(model)[0]
    import onnxscript.optimizer

    return onnxscript.optimizer.optimize


def by_convcheck(program: str, model: Any) -> Model:
    """The float64 reference adds no fault of its own, so whatever is wrong is the converter's."""
    import onnx

    def run(inputs: dict[str, Any]) -> list[Any]:
        with scratch() as folder:
            onnx.save(model, folder / "model.onnx")
            command = [program, "run", "model.onnx", "-o", "out"]
            for i, (name, array) in enumerate(inputs.items()):
                onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / f"{i}.pb")
                command += ["--input", f"{i}.pb"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                onnx.checker.check_model(model, full_check=True)  # an invalid model is a failure
                raise Refused(f"the converted model cannot be evaluated: {last_line(done.stderr)}")
            paths = [folder / "out" / f"output_{i}.pb" for i in range(len(model.graph.output))]
            return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    return run


def by_onnxruntime(model: Any) -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda inputs: session.run(None, inputs)


def load_runtime() -> Runtime:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--converter", choices=["onnxslim", "onnxsim", "onnxscript"], required=True)
    arguments = parser.parse_args()
    program = os.environ.get("CONVCHECK_PROGRAM")
    convert = import_converter(arguments.converter)

    def load(path: str) -> Model:
        model = read_model(path)
        with refusing():
            model = convert(model)
        return by_convcheck(program, model) if program else by_onnxruntime(model)

    return Runtime(arguments.converter, version(arguments.converter), load)


if __name__ == "__main__":
    serve(load_runtime)
