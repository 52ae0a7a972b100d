"""Runs convcheck's cases through ncnn, after pnnx has translated them."""

import re
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from adapter_loop import Model, Refused, Runtime, serve
from translation import for_each_size, last_line, require_types, scratch

# ncnn holds the batch apart from the other axes. The script that pnnx writes says which it is.
BATCH_AXIS = re.compile(r"\b((?:in|out)\d+)\.numpy\((?:\), )?batch_index=(\d+)")
# pnnx warns of what it drops or cannot express, and still writes a model and ends with status 0.
COMPLAINT = re.compile(
    r"^.*(?:unsupported|not supported|^ignore ).*$", re.MULTILINE | re.IGNORECASE
)


def run_pnnx(program: str, model: Any, folder: Path) -> dict[str, int]:
    """Writes model.ncnn.param and model.ncnn.bin, and gives each blob's batch axis."""
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    command = [program, "model.onnx", "fp16=0"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if complaint := COMPLAINT.search(done.stderr):
        raise Refused(f"pnnx: {complaint[0]}")
    if done.returncode:
        raise RuntimeError(f"pnnx ended with status {done.returncode}: {last_line(done.stderr)}")
    script = (folder / "model_ncnn.py").read_text()
    return {blob: int(axis) for blob, axis in BATCH_AXIS.findall(script)}


def load_runtime() -> Runtime:
    import ncnn

    pnnx = distribution("pnnx")  # not imported, since that would import PyTorch
    program = str(pnnx.locate_file("pnnx/pnnx"))

    def translate(model: Any) -> Model:
        require_types(model, ["float32"])
        net = ncnn.Net()
        for narrow in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
            setattr(net.opt, f"use_{narrow}", False)
        with scratch() as folder:
            batch_axes = run_pnnx(program, model, folder)
            stem = folder / "model.ncnn"
            if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
                raise Refused("ncnn cannot load what pnnx wrote")
        sinks = [f"out{i}" for i in range(len(model.graph.output))]

        def run(inputs: dict[str, Any]) -> list[Any]:
            if len(batch_axes) != len(inputs) + len(sinks):
                raise Refused("the adapter cannot tell from pnnx's script where the batch lies")
            with net.create_extractor() as extractor:
                for i, array in enumerate(inputs.values()):
                    owned = array.copy()  # a Mat borrows its array
                    mat = ncnn.Mat(owned, batch_index=batch_axes[f"in{i}"])
                    extractor.input(f"in{i}", mat.clone())
                return [extract(extractor, sink) for sink in sinks]

        def extract(extractor: Any, sink: str) -> Any:
            status, mat = extractor.extract(sink)
            if status:
                raise RuntimeError(f"ncnn's extract returned {status}")
            return mat.numpy(batch_index=batch_axes[sink]).copy()

        return run

    return Runtime("ncnn", f"{ncnn.__version__} (pnnx {pnnx.version})", for_each_size(translate))


if __name__ == "__main__":
    serve(load_runtime)
