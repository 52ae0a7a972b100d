"""Exports a PyTorch network as a case folder, and checks the result against onnxruntime."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import onnx
import torch
from torch import Tensor, nn

from scripts.networks.calibration import calibrate, sample
from scripts.networks.case_folder import (
    MODEL,
    Array,
    Tensors,
    relative_error,
    run_onnxruntime,
    write_data_set,
)

LAST_LEGACY_OPSET = 20  # up to 22, the operators that this exporter writes only gain types


@dataclass(frozen=True)
class Case:
    """A network and the way it is exported."""

    build: Callable[[], nn.Module]
    shape: tuple[int, ...]
    dynamo: bool = False
    opset: int = 18
    dtype: torch.dtype = torch.float32
    outputs: tuple[str, ...] = ("output",)  # with none, the exporter names them
    optimise: bool = True  # let the exporter fold constants and BatchNorm
    dynamic_axes: Mapping[int, str] | None = None  # legacy exporter only
    external_data: bool = False  # dynamo exporter only
    convert: Callable[[Path], None] | None = None  # the stored outputs are then onnxruntime's
    faulty: bool = False  # the exporter gets it wrong, so it is written only when named


def instantiate(case: Case, seed: int) -> tuple[nn.Module, Tensor]:
    """Returns the calibrated network and its test input."""
    torch.manual_seed(seed)
    net = case.build()
    calibrate(net, case.shape)
    return net.to(case.dtype), sample(case.shape).to(case.dtype)


def export(case: Case, net: nn.Module, x: Tensor, path: Path) -> None:
    dynamic = ("input", *case.outputs) if case.dynamic_axes else ()
    opset = case.opset if case.dynamo else min(case.opset, LAST_LEGACY_OPSET)
    torch.onnx.export(
        net,
        (x,),
        str(path),
        input_names=["input"],
        output_names=list(case.outputs),
        dynamo=case.dynamo,
        opset_version=opset,
        external_data=case.external_data,
        do_constant_folding=case.optimise,
        optimize=case.optimise,
        verbose=False,
        dynamic_axes=dict.fromkeys(dynamic, case.dynamic_axes) or None,
    )
    if case.dynamo:  # its node metadata holds stack traces with local paths
        model = onnx.load(path, load_external_data=False)
        for node in model.graph.node:
            node.ClearField("metadata_props")
        onnx.save(model, path)
    if opset != case.opset:
        model = onnx.load(path)
        model.opset_import[0].version, model.ir_version = case.opset, 10
        onnx.save(model, path)
    if case.convert:
        case.convert(path)


def to_array(value: Tensor) -> Array:
    if value.dtype == torch.bfloat16:
        return value.float().numpy().astype(ml_dtypes.bfloat16)
    return value.numpy()


@torch.no_grad()
def run_pytorch(case: Case, net: nn.Module, x: Tensor) -> Tensors:
    result = net(x)
    values = result if isinstance(result, tuple) else (result,)
    return {name: to_array(value) for name, value in zip(case.outputs, values, strict=True)}


def write_case(case: Case, folder: Path, seed: int) -> bool:
    """Writes one case folder; returns whether onnxruntime finds it as sound or faulty as meant."""
    path = folder / MODEL
    folder.mkdir(parents=True, exist_ok=True)
    net, x = instantiate(case, seed)
    export(case, net, x, path)
    onnx.checker.check_model(path)
    inputs = {"input": x.numpy()}
    if case.convert:
        stored = run_onnxruntime(path, inputs, optimise=False)
    else:
        stored = run_pytorch(case, net, x)
    write_data_set(folder, inputs, stored)

    error = relative_error(run_onnxruntime(path, inputs), stored)
    limit = 5e-2 if case.convert else 1e-2 if case.dtype == torch.float16 else 1e-4
    as_meant = (error <= limit) != case.faulty
    print(f"{folder.name}: relative rms error {error:.1e}", "ok" if as_meant else "UNEXPECTED")
    return as_meant


def parse_names(parser: argparse.ArgumentParser, known: Collection[str]) -> argparse.Namespace:
    """For a script that writes the models `names` into `out`, on one thread."""
    parser.add_argument("out", type=Path, metavar="OUT", help="directory to write into")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"unknown model: {', '.join(unknown)}")
    torch.set_num_threads(1)
    return args


def main(cases: Mapping[str, Case], description: str | None) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    args = parse_names(parser, cases)
    names = args.names or [name for name, case in cases.items() if not case.faulty]
    results = [write_case(cases[name], args.out / name, args.seed) for name in names]
    return 0 if all(results) else 1
