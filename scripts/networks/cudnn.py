"""Runs one network on an NVIDIA GPU, in each of PyTorch's ways and with cuDNN's algorithms."""

from __future__ import annotations

import copy
import ctypes
from functools import cache

import torch
from torch import Tensor, nn

from scripts.networks.case_folder import Tensors
from scripts.networks.peers import Subject

DEVICE = "cuda"
# "tuned" lets cudnn.benchmark choose for a large batch; "matmul" has TF32 in linear layers too.
WAYS = {
    "float32": ("nchw", "nhwc", "tuned"),
    "tf32": ("nchw", "nhwc", "tuned", "matmul"),
    "float16": ("nchw", "nhwc", "tuned", "autocast"),
    "bfloat16": ("nchw", "nhwc", "tuned", "autocast"),
}
TUNED_COPIES = 32

# cuDNN's numbers: algorithms for a Conv and for a ConvTranspose, types, and kinds of arithmetic.
ALGORITHMS = {"fft": (4, 2), "fft-tiles": (5, 3), "winograd": (6, 4), "winograd-steps": (7, 5)}
TYPES = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 9}
NCHW, CROSS_CORRELATION, DEFAULT_MATH, FMA_MATH = 0, 1, 0, 3
NOT_SUPPORTED = range(3000, 4000)
WORKSPACE_BYTES = 2**31


def type_of(precision: str) -> torch.dtype:
    return torch.float32 if precision == "tf32" else getattr(torch, precision)


def channels_last(values: Tensor) -> Tensor:
    return values.movedim(1, -1).contiguous().movedim(-1, 1) if values.ndim > 3 else values


@torch.no_grad()
def run_pytorch(subject: Subject, precision: str, way: str) -> Tensors:
    """The outputs, widened to float32."""
    held = torch.float32 if way == "autocast" else type_of(precision)
    net, x = copy.deepcopy(subject.net).to(DEVICE, held), subject.x.to(DEVICE, held)
    if way == "tuned":
        x = torch.cat([x] * TUNED_COPIES)
    if way == "nhwc":
        for values in (x, *net.parameters()):
            values.data = channels_last(values.data)
    torch.backends.cudnn.benchmark = way == "tuned"
    torch.backends.cudnn.allow_tf32 = precision != "float32"
    torch.backends.cuda.matmul.allow_tf32 = way == "matmul"
    with torch.autocast(DEVICE, type_of(precision), enabled=way == "autocast"):
        result = net(x)
    values = result if isinstance(result, tuple) else (result,)
    kept = (y[: len(subject.x)].float().cpu().contiguous().numpy() for y in values)
    return dict(zip(subject.outputs, kept, strict=True))


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(f"libcudnn.so.{torch.backends.cudnn.version() // 10000}")


def call(function: str, *arguments: object) -> bool:
    """Returns whether cuDNN supports the call."""
    status = getattr(library(), f"cudnn{function}")(*arguments)
    if status and status not in NOT_SUPPORTED:
        raise RuntimeError(f"cudnn{function} gave status {status}")
    return not status


def create(kind: str) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    call(f"Create{kind}", ctypes.byref(handle))
    return handle


@cache
def session() -> ctypes.c_void_p:
    return create("")


def operand(values: Tensor, is_filter: bool = False) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    """Its descriptor and its address."""
    kind, code = "Filter" if is_filter else "Tensor", TYPES[values.dtype]
    descriptor, layout = create(f"{kind}Descriptor"), (code, NCHW) if is_filter else (NCHW, code)
    call(f"Set{kind}4dDescriptor", descriptor, *layout, *values.shape)
    return descriptor, ctypes.c_void_p(values.data_ptr())


@torch.no_grad()
def run_algorithm(subject: Subject, precision: str, algorithm: str) -> Tensors | None:
    """A lone 2-D conv by that algorithm, if cuDNN has it for this shape and type."""
    if not isinstance(subject.net, (nn.Conv2d, nn.ConvTranspose2d)):
        return None
    conv = copy.deepcopy(subject.net).to(DEVICE, type_of(precision))
    x = subject.x.to(DEVICE, type_of(precision)).contiguous()
    y = x.new_empty(subject.net(subject.x).shape)
    geometry, space = create("ConvolutionDescriptor"), x.new_empty(WORKSPACE_BYTES // x.itemsize)
    attributes = (*conv.padding, *conv.stride, *conv.dilation, CROSS_CORRELATION)
    call("SetConvolution2dDescriptor", geometry, *attributes, TYPES[torch.float32])
    call("SetConvolutionGroupCount", geometry, conv.groups)
    call("SetConvolutionMathType", geometry, FMA_MATH if precision == "float32" else DEFAULT_MATH)
    data, weights = operand(x), operand(conv.weight, is_filter=True)
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    if not call(
        "ConvolutionBackwardData" if conv.transposed else "ConvolutionForward",
        *(session(), one, *(weights + data if conv.transposed else data + weights), geometry),
        *(ALGORITHMS[algorithm][conv.transposed], ctypes.c_void_p(space.data_ptr())),
        *(ctypes.c_size_t(WORKSPACE_BYTES), zero, *operand(y)),
    ):
        return None
    y = y if conv.bias is None else y + conv.bias[:, None, None]
    return {subject.outputs[0]: y.float().cpu().numpy()}
