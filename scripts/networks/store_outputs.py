"""Make a case folder from any ONNX model, with seeded inputs and onnxruntime's outputs."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import onnx

from scripts.networks.case_folder import MODEL, Array, run_onnxruntime, write_data_set

INTEGER_INPUTS_BELOW = 128  # fits every integer type, and indexes a table of bytes


def named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    return name, tuple(int(size) for size in sizes.split("x"))


def declared_shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    """The input's sizes, with 1 for a dynamic batch. Any other dynamic size is the user's call."""
    sizes = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
    if any(size <= 0 for size in sizes[1:]):
        pattern = "x".join(str(size) if size > 0 else "?" for size in sizes)
        raise ValueError(f"input {value.name} is dynamic: give --shape {value.name}={pattern}")
    return tuple(max(size, 1) for size in sizes)


def random_inputs(
    graph: onnx.GraphProto, shapes: dict[str, tuple[int, ...]], seed: int
) -> dict[str, Array]:
    """Normal noise for floating-point inputs, and small integers for the others."""
    rng = np.random.default_rng(seed)
    weights = {tensor.name for tensor in graph.initializer}
    wanted = [value for value in graph.input if value.name not in weights]
    if unknown := shapes.keys() - {value.name for value in wanted}:
        raise ValueError(f"the model has no input named {min(unknown)!r}")
    inputs = {}
    for value in wanted:
        shape = shapes.get(value.name) or declared_shape(value)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if dtype.kind in "iu":
            inputs[value.name] = rng.integers(0, INTEGER_INPUTS_BELOW, shape).astype(dtype)
        else:
            inputs[value.name] = rng.standard_normal(shape).astype(dtype)
    return inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path, help="a new folder, which gets a link to the model")
    parser.add_argument(
        "--shape", type=named_shape, action="append", default=[], metavar="NAME=1x3x48x320"
    )
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    try:
        graph = onnx.load(args.model, load_external_data=False).graph
        inputs = random_inputs(graph, dict(args.shape), args.seed)
        outputs = run_onnxruntime(args.model, inputs)
        args.out.mkdir(parents=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    (args.out / MODEL).symlink_to(args.model.resolve())
    write_data_set(args.out, inputs, outputs)


if __name__ == "__main__":
    main()
