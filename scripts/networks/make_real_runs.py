"""Write tests/data/real_runs: small outputs of real runtimes, each honest and with a fault.

Among several seeds, each case takes the one whose honest error is largest.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scripts.networks import heads
from scripts.networks.case_folder import (
    MODEL,
    Array,
    Tensors,
    inner_values,
    relative_error,
    run_onnxruntime,
)
from scripts.networks.conversions import quantize
from scripts.networks.graphs import build_model, declare
from scripts.networks.heads import HEADS, Head
from scripts.networks.peers import Bar, Subject, with_fault
from scripts.networks.real_inputs import Shape
from scripts.networks.weights import flipped_model

SEEDS = 48
PATCH = 12
QUANTIZERS = {"qlinearconv": "qoperator", "qdq": "qdq", "dynamic": "dynamic"}


def noise(shape: Shape) -> Tensor:
    """In 16 levels, so that it compresses."""
    return torch.randint(-7, 9, shape) / 5


def patch(shape: Shape) -> Tensor:
    """Flat, but for noise in the first corner."""
    corner = noise((*shape[:2], *(min(n, PATCH) for n in shape[2:])))
    margins = [m for n in reversed(shape[2:]) for m in (0, n - min(n, PATCH))]
    return F.pad(corner, margins, value=0.447)


def near_ties(shape: Shape) -> Tensor:
    """Noise above, and below it values that differ only in their last bits."""
    x = 0.7 + torch.randint(4, shape) * 2.0**-24
    x[:, :, : shape[2] // 2] = noise((*shape[:2], shape[2] // 2, shape[3]))
    return x


def spikes(shape: Shape) -> Tensor:
    """Winograd's transform spreads a large value's error over its small neighbours."""
    return noise(shape) * torch.where(torch.rand(shape) < 0.03, 1024, 1)


def headed(
    head: Head | str, deep: bool = False, channels: int = 2
) -> Callable[[Tensor], nn.Module]:
    def build(x: Tensor) -> nn.Module:
        net = heads.build(head if isinstance(head, str) else "none", x, deep, channels)
        net.head = HEADS[head] if isinstance(head, str) else head
        return net

    return build


def transposed(x: Tensor) -> nn.Module:
    return nn.ConvTranspose2d(x.shape[1], 2, 6, stride=2, padding=2).eval()


def corner_of_norm(y: Tensor) -> Tensor:
    return HEADS["instance-norm"](y)[:, :, : PATCH + 4, : PATCH + 4]


def stretched(y: Tensor) -> Tensor:
    """Far from the origin, where a float32 position is coarse."""
    return F.interpolate(y, scale_factor=1.3, mode="linear")[:, :, -300:]


@dataclass(frozen=True)
class Run:
    name: str
    build: Callable[[Tensor], nn.Module]
    data: Callable[[Shape], Tensor]
    shape: Shape
    peer: str
    type: str = "float32"  # or one of QUANTIZERS
    fault: str = "flip"

    @property
    def folder(self) -> str:
        data, size = self.data.__name__.replace("_", "-"), "x".join(map(str, self.shape))
        return f"{data}_{self.name}_{size}_{self.type}_{self.peer}"


FLAT, SMALL, BATCH = (1, 1, 256, 256), (1, 3, 12, 12), (16, 2, 6, 6)
RUNS = [
    Run("global-pool", headed("global-pool"), patch, FLAT, "ort-plain", fault="bias"),
    Run(
        "average-pool", headed(lambda y: F.avg_pool2d(y, 128)), patch, FLAT, "native", fault="bias"
    ),
    Run("instance-norm", headed(corner_of_norm), patch, FLAT, "ort"),
    Run("gram", headed("gram"), patch, FLAT, "native", fault="bias"),
    Run(
        "box-blur",
        headed(lambda y: heads.box_blur(y, 31)[:, :, 15:-15, 15:-15], channels=1),
        patch,
        (1, 1, 48, 48),
        "onednn",
        fault="bias",
    ),
    Run(
        "cumsum",
        headed(lambda y: y.cumsum(-1)[..., ::64]),
        patch,
        (1, 1, 16384),
        "ort",
        fault="bias",
    ),
    Run("saturated-softmax", headed("saturated-softmax", channels=4), noise, SMALL, "ort"),
    Run("sigmoid-tails", headed(lambda y: (4 * y - 10).sigmoid()), noise, SMALL, "ort"),
    Run("resize", headed(stretched), noise, (1, 1, 3001), "native"),
    Run("winograd", headed("none"), spikes, BATCH, "nnpack"),
    Run("winograd-relu", headed("relu"), spikes, BATCH, "nnpack"),
    Run(
        "threshold",
        headed(lambda y: (y > y[:, :, -3:-2, -3:-2]).float()),
        near_ties,
        SMALL,
        "native",
    ),
    Run("topk", headed(lambda y: y.flatten(2).topk(96)[1]), near_ties, SMALL, "ort"),
    Run("conv", headed("none"), noise, SMALL, "native", "float16"),
    Run("chain", headed("softmax", True, 4), noise, SMALL, "ort", "float16"),
    Run(
        "folded-batch-norm",
        headed("batch-norm", True, 4),
        patch,
        (1, 3, 20, 20),
        "native",
        "float16",
    ),
    Run("conv-transpose", transposed, noise, (1, 4, 8, 8), "native", "float16"),
    Run("conv", headed("none"), noise, SMALL, "onednn", "bfloat16"),
    Run("chain", headed("gelu", True, 4), noise, SMALL, "onednn", "bfloat16"),
    Run("conv", headed("none", channels=8), noise, SMALL, "ort", "qlinearconv"),
    Run("chain", headed("none", True, 8), noise, (1, 3, 20, 20), "ort", "qdq"),
    Run("chain", headed("none", True, 4), noise, SMALL, "ort", "dynamic"),
]


def lone_conv(subject: Subject) -> Subject:
    """Cuts the QLinearConv out from between its QuantizeLinear and DequantizeLinear."""
    model = onnx.load(subject.path)
    (conv,) = (node for node in model.graph.node if node.op_type == "QLinearConv")
    values = inner_values(model, subject.inputs, conv.input[:1])
    x, y = values[conv.input[0]], declare("output", np.uint8, values["output"].shape)
    conv.input[0], conv.output[0] = "input", "output"
    stored = (tensor for tensor in model.graph.initializer if tensor.name in conv.input)
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in stored}
    onnx.save(build_model([conv], {"input": x}, constants, [y], subject.opset), subject.path)
    return replace(subject, x=torch.from_numpy(x))


def attempt(run: Run, seed: int, scratch: Path) -> tuple[float, Subject, Tensors, Tensors]:
    """The honest error (-1 if the fault misses the bar), the subject and its two outputs."""
    torch.manual_seed(seed)
    x = run.data(run.shape)
    subject = Subject(run.build(x), x, scratch / f"{seed}.onnx")
    if run.type in QUANTIZERS:
        subject.export()
        quantize(subject.path, QUANTIZERS[run.type], [x.numpy()])
        subject = lone_conv(subject) if run.type == "qlinearconv" else subject
        exact = subject.run("ort-plain")
        wrong = run_onnxruntime(flipped_model(subject.path), subject.inputs)
    else:
        subject = subject.to(getattr(torch, run.type))
        faulty = with_fault(subject, run.fault, scratch / "faulty.onnx")
        subject.export()
        faulty.export()
        exact, wrong = subject.to(torch.float64).run("native"), faulty.run(run.peer)
    honest = subject.run(run.peer)
    bar = Bar(exact["output"], [honest["output"]] if run.type == "float32" else [])
    error = relative_error(honest, exact) if bar.is_met(wrong["output"]) else -1
    return error, subject, honest, wrong


def bits(value: Array) -> Array:
    """numpy's files have no bfloat16."""
    return value.view(np.uint16) if value.dtype.name == "bfloat16" else value


def write_run(run: Run, out: Path, scratch: Path) -> None:
    attempts = (attempt(run, seed, scratch) for seed in range(SEEDS))
    error, subject, honest, wrong = max(attempts, key=lambda result: result[0])
    assert error >= 0, f"no fault in {run.folder} meets the bar"
    print(f"{run.folder}: honest {error:.1e}, wrong {relative_error(wrong, honest):.1e}")
    for side, outputs in (("honest", honest), ("wrong", wrong)):
        folder = out / side / run.folder
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(subject.path, folder / MODEL)
        np.savez_compressed(folder / "inputs.npz", input=bits(subject.inputs["input"]))
        np.savez_compressed(folder / "outputs.npz", output=bits(outputs["output"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="directory to write into")
    out = parser.parse_args().out
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for run in RUNS:
            write_run(run, out, Path(scratch))


if __name__ == "__main__":
    main()
