"""Runs convcheck's cases through TVM's Relax front end, compiled by LLVM for the CPU."""

from typing import Any

from adapter_loop import Model, Runtime, serve
from translation import for_each_size, refusing


def load_runtime() -> Runtime:
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    target = tvm.target.Target("llvm")

    def translate(model: Any) -> Model:
        with refusing():
            module = relax.transform.DecomposeOpsForInference()(from_onnx(model))
            main = relax.VirtualMachine(tvm.compile(module, target), tvm.cpu())["main"]

        def run(inputs: dict[str, Any]) -> list[Any]:
            outputs = main(*map(tvm.runtime.tensor, inputs.values()))
            return [y.numpy() for y in (outputs if len(model.graph.output) > 1 else [outputs])]

        return run

    return Runtime("tvm", tvm.__version__, for_each_size(translate))


if __name__ == "__main__":
    serve(load_runtime)
