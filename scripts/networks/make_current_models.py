"""Writes case folders for current models: exported here, or trained and as they ship.

A folder that exists is kept, so that each model is exported once. If an exporter refuses a model,
the folder holds only its message.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import torch

from scripts.networks.case_folder import MODEL, write_data_set
from scripts.networks.current_architectures import ARCHITECTURES, Architecture
from scripts.networks.export import LAST_LEGACY_OPSET, Case, export, instantiate, parse_names
from scripts.networks.other_exporters import OTHER_EXPORTS
from scripts.networks.shipped_models import SHIPPED

REFUSAL = "refused.txt"
SPOILT_BY_THE_OPTIMISER = (
    "deeplabv3",
    "mask2former",
    "rt_detr",
    "yolo11",
    "yolov10",
    "yolov8_segment",
)


def export_with_pytorch(architecture: Architecture, exporter: str, folder: Path) -> None:
    """The stored outputs are PyTorch's own."""
    dynamo = exporter != "torchscript"
    opset = architecture.opset if dynamo else min(architecture.opset, LAST_LEGACY_OPSET)
    optimise = exporter != "dynamo_unoptimised"
    case = Case(
        architecture.instantiate, architecture.shape, dynamo, opset, outputs=(), optimise=optimise
    )
    net, x = instantiate(case, 0)
    with torch.no_grad():
        result = net(x)
    export(case, net, x, folder / MODEL)
    names = [output.name for output in onnx.load(folder / MODEL).graph.output]
    values = result if isinstance(result, (tuple, list)) else (result,)
    outputs = {name: value.numpy() for name, value in zip(names, values, strict=True)}
    write_data_set(folder, {"input": x.numpy()}, outputs)


WRITERS: dict[str, Callable[[Path], None]] = {
    **SHIPPED,
    **{
        f"{name}.{exporter}": partial(export_with_pytorch, architecture, exporter)
        for exporter in ("torchscript", "dynamo")
        for name, architecture in ARCHITECTURES.items()
    },
    **{
        f"{name}.dynamo_unoptimised": partial(
            export_with_pytorch, ARCHITECTURES[name], "dynamo_unoptimised"
        )
        for name in SPOILT_BY_THE_OPTIMISER
    },
    **OTHER_EXPORTS,
}


def write(name: str, folder: Path) -> None:
    unfinished = folder.with_name(f".{name}")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    try:
        WRITERS[name](unfinished)
    except Exception as error:  # each exporter refuses in its own way
        (unfinished / MODEL).unlink(missing_ok=True)
        (unfinished / REFUSAL).write_text(f"{type(error).__name__}: {error}\n")
    unfinished.rename(folder)


def main() -> int:
    args = parse_names(argparse.ArgumentParser(description=__doc__), WRITERS)
    os.environ["YOLO_OFFLINE"] = "true"  # or ultralytics reports its use, and installs packages
    for name in args.names or WRITERS:
        if not (args.out / name).exists():
            write(name, args.out / name)
            print(name, "refused" if (args.out / name / REFUSAL).exists() else "ok", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
