"""Runs one network in onnxruntime and PyTorch, rightly or with a fault, and stores the runs."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scripts.networks.case_folder import MODEL, Array, Tensors, run_onnxruntime, write_data_set
from scripts.networks.export import Case, export, run_pytorch, to_array

ONNXRUNTIME = ("ort", "ort-plain")  # with and without graph optimisation
PYTORCH = ("onednn", "native", "nnpack")
NNPACK_BATCH = 16  # from here on, PyTorch without oneDNN takes NNPACK's Winograd and FFT kernels
WEIGHT_INPUT = {"Conv": 1, "ConvTranspose": 1, "ConvInteger": 1, "QLinearConv": 3}
BFLOAT16_OPSET = 22  # the first whose convs and pools take that type

# The bar: a fault counts if it moves this share of the values by both of these amounts.
MOVED_SHARE, OF_THE_VALUE, OF_THE_HONEST_ERROR = 0.2, 0.01, 1000


@dataclass(frozen=True)
class Subject:
    """A network with its input, and the file that holds its export."""

    net: nn.Module
    x: Tensor
    path: Path
    outputs: tuple[str, ...] = ("output",)

    @property
    def case(self) -> Case:
        shape, dtype = tuple(self.x.shape), self.x.dtype
        opset = BFLOAT16_OPSET if dtype == torch.bfloat16 else 17
        return Case(lambda: self.net, shape, opset=opset, dtype=dtype, outputs=self.outputs)

    @property
    def inputs(self) -> Tensors:
        return {"input": to_array(self.x)}

    def export(self) -> None:
        export(self.case, self.net, self.x, self.path)

    def to(self, dtype: torch.dtype) -> Subject:
        return Subject(copy.deepcopy(self.net).to(dtype), self.x.to(dtype), self.path, self.outputs)

    def peers(self) -> list[str]:
        """Those that have kernels for the input's type and shape."""
        if self.x.dtype == torch.float64:
            return ["native"]
        if self.x.dtype == torch.bfloat16:
            return ["onednn", "native"]
        batched = self.x.dtype == torch.float32 and len(self.x) >= NNPACK_BATCH
        return [*ONNXRUNTIME, *PYTORCH[: 3 if batched else 2]]

    def run(self, peer: str) -> Tensors:
        if peer in ONNXRUNTIME:
            return run_onnxruntime(self.path, self.inputs, optimise=peer == "ort")
        with (
            torch.backends.mkldnn.flags(enabled=peer == "onednn", allow_tf32=None),
            torch.backends.nnpack.flags(enabled=peer == "nnpack"),
        ):
            return run_pytorch(self.case, self.net, self.x)

    def store(self, folder: Path, outputs: Tensors) -> None:
        """Writes a case folder with a link to the model."""
        write_data_set(folder, self.inputs, outputs)
        (folder / MODEL).hardlink_to(self.path)


class Bar:
    """How far each value must move from `exact`.

    A value's honest error is the largest among the peers, and at least one rounding in float32.
    """

    def __init__(self, exact: Array, honest: list[Array]) -> None:
        self.exact, limits = exact.astype(np.float64), np.finfo(np.float32)
        error = np.maximum(abs(self.exact) * limits.eps / 2, limits.tiny)
        for y in honest:
            error = np.maximum(error, abs(y - self.exact))
        self.least = np.maximum(OF_THE_VALUE * abs(self.exact), OF_THE_HONEST_ERROR * error)

    def is_met(self, y: Array) -> bool:
        return bool(np.mean(abs(y.astype(np.float64) - self.exact) > self.least) >= MOVED_SHARE)


@torch.no_grad()
def with_fault(subject: Subject, fault: str, path: Path, share: float = 1.0) -> Subject:
    """A copy whose first conv has a "shift" of its pads, or a share of a "flip" or lost "bias"."""
    net = copy.deepcopy(subject.net)
    conv = next(m for m in net.modules() if isinstance(m, nn.modules.conv._ConvNd))
    if fault == "shift":
        reach = conv.padding[-1]
        conv.padding = (*conv.padding[:-1], 0)
        conv.register_forward_pre_hook(lambda _, args: F.pad(args[0], (reach + 1, reach - 1)))
    elif fault == "bias":
        conv.bias.mul_(1 - share)
    else:
        conv.weight.lerp_(conv.weight.flip(list(range(2, conv.weight.ndim))), share)
    return Subject(net, subject.x, path, subject.outputs)


def flipped_model(path: Path, place: float = 0.0) -> onnx.ModelProto:
    """The model, quantized or not, with one kernel flipped: the first at 0, and the last at 1."""
    model = onnx.load(path)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    sources = {n.output[0]: n.input[0] for n in model.graph.node if n.op_type == "DequantizeLinear"}
    names = [
        n.input[WEIGHT_INPUT[n.op_type]] for n in model.graph.node if n.op_type in WEIGHT_INPUT
    ]
    weights = [stored[source] for name in names if (source := sources.get(name, name)) in stored]
    kernels = [w for w in weights if max(w.dims[2:]) > 1]
    kernel = kernels[round(place * (len(kernels) - 1))]
    w = onnx.numpy_helper.to_array(kernel)
    flipped = np.flip(w, tuple(range(2, w.ndim)))
    kernel.CopyFrom(onnx.numpy_helper.from_array(flipped, kernel.name))
    return model
