"""Runs one network in onnxruntime and PyTorch, rightly or with a fault, and stores the runs."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from scripts.networks.case_folder import MODEL, Array, Tensors, run_onnxruntime, write_data_set
from scripts.networks.export import Case, export, run_pytorch, to_array

ONNXRUNTIME = ("ort", "ort-plain")  # with and without graph optimisation
PYTORCH = ("onednn", "native", "nnpack")
NNPACK_BATCH = 16  # from here on, PyTorch without oneDNN takes NNPACK's Winograd and FFT kernels
BFLOAT16_OPSET = 22  # the first whose convs and pools take that type
SIGNIFICANT_BITS = {"tf32": 11, "float16": 11, "bfloat16": 8}
NARROW_PEERS = [
    *((precision, peer) for precision in SIGNIFICANT_BITS for peer in ("rounded", "truncated")),
    ("float16", "autocast"),
    ("bfloat16", "autocast"),
]

# The bar: a fault counts if it moves this share of the values by both of these amounts.
MOVED_SHARE, OF_THE_VALUE, OF_THE_HONEST_ERROR = 0.2, 0.01, 1000


def narrowed(values: Tensor, precision: str, how: str = "rounded") -> Tensor:
    """The values "rounded" or "truncated" to the precision, in their own type."""
    if how == "rounded" and precision != "tf32":
        return values.to(getattr(torch, precision)).to(values.dtype)
    (fraction, exponent), steps = torch.frexp(values), 2 ** SIGNIFICANT_BITS[precision]
    whole = torch.round if how == "rounded" else torch.trunc
    return torch.ldexp(whole(fraction * steps) / steps, exponent)


@dataclass(frozen=True)
class Subject:
    """A network with its input, and the file that holds its export."""

    net: nn.Module
    x: Tensor
    path: Path
    outputs: tuple[str, ...] = ("output",)
    opset: int = 17
    folded: bool = True  # the export has its BatchNorms and constants folded

    @property
    def case(self) -> Case:
        shape, dtype = tuple(self.x.shape), self.x.dtype
        opset = BFLOAT16_OPSET if dtype == torch.bfloat16 else self.opset
        return Case(lambda: self.net, shape, False, opset, dtype, self.outputs, self.folded)

    @property
    def inputs(self) -> Tensors:
        return {"input": to_array(self.x)}

    def export(self) -> None:
        export(self.case, self.net, self.x, self.path)

    def to(self, dtype: torch.dtype) -> Subject:
        return replace(self, net=copy.deepcopy(self.net).to(dtype), x=self.x.to(dtype))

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

    def run_narrow(self, precision: str, peer: str, folded: bool) -> Tensors:
        """Under PyTorch's autocast, or with the operands of convs and linear layers narrowed."""
        net = copy.deepcopy(self.net)
        for parent in list(net.modules()) if folded else []:
            for (name, conv), (next_name, norm) in pairwise(list(parent.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(parent, name, fuse_conv_bn_eval(conv, norm))
                    setattr(parent, next_name, nn.Identity())
        if peer == "autocast":
            with torch.autocast("cpu", getattr(torch, precision)):
                outputs = run_pytorch(self.case, net, self.x)
            return {name: y.astype(np.float32) for name, y in outputs.items()}
        for layer in net.modules():
            if isinstance(layer, (nn.Conv2d, nn.Linear)):
                layer.weight.data = narrowed(layer.weight.data, precision, peer)
                layer.register_forward_pre_hook(lambda _, args: narrowed(args[0], precision, peer))
        return run_pytorch(self.case, net, self.x)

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
