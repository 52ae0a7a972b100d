"""Runs convcheck's cases through IREE, compiled for this CPU."""

import re
from importlib.metadata import version
from typing import Any

from adapter_loop import Model, Refused, Runtime, serve
from translation import for_each_size, refusing

OLDEST_OPSET = 17  # IREE's guide asks for older models to be upgraded
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
]
DIAGNOSTIC = re.compile(r"error: ([^:\n]*)")


def load_runtime() -> Runtime:
    import onnx
    from iree import compiler, runtime
    from iree.compiler.extras import onnx_importer
    from iree.compiler.ir import Context

    config = runtime.Config("local-sync")

    def compile_model(model: Any) -> bytes:
        with refusing():
            if model.opset_import[0].version < OLDEST_OPSET:
                model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
            model.graph.name = "main"
            info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
            module = info.create_module(context=Context()).operation
            onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
        try:
            return compiler.compile_str(module.get_asm(), input_type="onnx", extra_args=FLAGS)
        except compiler.CompilerToolError as error:
            if diagnostic := DIAGNOSTIC.search(str(error)):
                raise Refused(diagnostic[1]) from error
            raise RuntimeError("iree-compile crashed") from error

    def translate(model: Any) -> Model:
        module = runtime.VmModule.copy_buffer(config.vm_instance, compile_model(model))
        main = runtime.load_vm_module(module, config)["main"]
        elements = [y.type.tensor_type.elem_type for y in model.graph.output]
        types = [onnx.helper.tensor_dtype_to_np_dtype(element) for element in elements]

        def run(inputs: dict[str, Any]) -> list[Any]:
            outputs = main(*inputs.values())
            arrays = [y.to_host().copy() for y in (outputs if len(types) > 1 else [outputs])]
            # IREE's integers have no sign.
            return [y.view(t) if t.kind == "u" else y for y, t in zip(arrays, types, strict=True)]

        return run

    return Runtime("iree", version("iree-base-compiler"), for_each_size(translate))


if __name__ == "__main__":
    serve(load_runtime)
