"""Small networks: one or two convs, then a head that makes their rounding errors hard to judge."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scripts.networks.calibration import calibrate

Head = Callable[[Tensor], Tensor]

MASKED = -1e9
FLOAT16_MASKED = -6e4


def ranked(module: Any, name: str, x: Tensor) -> Any:
    """The 1-d or 2-d form of a layer or function, whichever suits x."""
    return getattr(module, f"{name}{x.ndim - 2}d")


def per_channel(y: Tensor, values: Tensor) -> Tensor:
    return values.to(y.dtype).reshape(-1, *[1] * (y.ndim - 2))


def ramp(y: Tensor, first: float, last: float, axis: int = 1) -> Tensor:
    """Constants along an axis, rounded to float32 so that every type starts from the same."""
    return torch.linspace(first, last, int(y.shape[axis])).to(y.dtype)


def mask(y: Tensor) -> Tensor:
    """0, or a huge negative number for the last 30% of the last axis."""
    huge = FLOAT16_MASKED if y.dtype == torch.float16 else MASKED
    hidden = torch.linspace(0, 1, int(y.shape[-1])) > 0.7
    return (hidden * huge).to(y.dtype)


def box_blur(y: Tensor, width: int = 15) -> Tensor:
    channels = int(y.shape[1])
    kernel = torch.full((channels, 1, *[width] * (y.ndim - 2)), width ** (2.0 - y.ndim))
    return ranked(F, "conv", y)(y, kernel.to(y.dtype), padding=width // 2, groups=channels)


def gram(y: Tensor) -> Tensor:
    rows = y.flatten(2)
    return rows @ (rows.transpose(1, 2) / int(rows.shape[2]))


def attention(y: Tensor) -> Tensor:
    return (y @ y.transpose(-1, -2) * int(y.shape[-1]) ** -0.5).softmax(-1) @ y


def layer_norm(y: Tensor) -> Tensor:
    return F.layer_norm(y, [int(y.shape[-1])], ramp(y, 0.5, 1.5, -1), ramp(y, -0.2, 0.2, -1))


def boxes_and_scores(y: Tensor) -> Tensor:
    """A detector's few numbers: pixels beside probabilities."""
    pooled = y.flatten(2)[:, :, 5:8]
    return torch.cat([pooled[:, :2] * 32 + 320, (pooled[:, 2:] - 4).sigmoid()], 1)


def resize(y: Tensor, mode: str) -> Tensor:
    modes = {"linear": ("linear", "bilinear"), "nearest": ("nearest", "nearest")}
    return F.interpolate(y, [int(n) * 13 // 10 for n in y.shape[2:]], mode=modes[mode][y.ndim - 3])


HEADS: dict[str, Head] = {
    "none": lambda y: y,
    "relu": F.relu,
    "average-pool": lambda y: ranked(F, "avg_pool", y)(y, int(y.shape[-1]) // 4),
    "global-pool": lambda y: ranked(F, "adaptive_avg_pool", y)(y, 1),
    "mean": lambda y: y.flatten(2).mean(2),
    "max-pool": lambda y: ranked(F, "max_pool", y)(y, 3, 2),
    "batch-norm": lambda y: y,  # see `build`
    "instance-norm": lambda y: F.instance_norm(y, weight=ramp(y, 0.5, 2), bias=ramp(y, -1, 1)),
    "group-norm": lambda y: F.group_norm(y, 2, ramp(y, 0.5, 2), ramp(y, -1, 1)),
    "layer-norm": layer_norm,
    "rms-norm": lambda y: y * torch.rsqrt((y * y).mean(1, keepdim=True) + 1e-5),
    "l2-norm": lambda y: F.normalize(y.flatten(2), dim=2, eps=1e-4),
    "softmax": lambda y: y.softmax(1),
    "saturated-softmax": lambda y: (30 * y).softmax(1),
    "spatial-softmax": lambda y: y.flatten(2).softmax(2),
    "log-softmax": lambda y: y.log_softmax(1),
    "gram": gram,
    "attention": attention,
    "mask": lambda y: y + mask(y),
    "masked-softmax": lambda y: (y + mask(y)).softmax(-1),
    "mixed-scales": lambda y: y * per_channel(y, 10 ** ramp(y.float(), -4, 3)),
    "boxes": boxes_and_scores,
    "plus-1000": lambda y: y + 1000,
    "exp": lambda y: (3 * y).exp(),
    "sigmoid": lambda y: (8 * y).sigmoid(),
    "gelu": F.gelu,
    "threshold": lambda y: (y > 0.25).to(y.dtype),
    "argmax": lambda y: y.argmax(1),
    "topk": lambda y: y.flatten(2).topk(5)[1],
    "linear-resize": lambda y: resize(y, "linear"),
    "nearest-resize": lambda y: resize(y, "nearest"),
    "cumsum": lambda y: y.cumsum(-1),
    "box-blur": box_blur,
}


class Headed(nn.Module):
    """Layers whose first is a conv, then a head."""

    def __init__(self, body: nn.Sequential, head: Head) -> None:
        super().__init__()
        self.body, self.head = body, head

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x))


@torch.no_grad()
def build(head: str, x: Tensor, deep: bool = False, channels: int = 8, kernel: int = 3) -> Headed:
    """A seeded network for inputs like x. The exporter folds each BatchNorm into its conv."""
    conv, norm = ranked(nn, "Conv", x), ranked(nn, "BatchNorm", x)
    body = nn.Sequential(conv(x.shape[1], channels, kernel, padding=kernel // 2))
    if deep:
        body.extend([norm(channels), nn.ReLU(), conv(channels, channels, 3, padding=1)])
    calibrate(body, (1, x.shape[1], *[16] * (x.ndim - 2)))
    if head == "batch-norm":  # with the statistics of this very input, as after training on it
        fitted = norm(channels, momentum=1.0)
        fitted(body(x))
        body.append(fitted)
    return Headed(body, HEADS[head]).eval()
