"""Small networks whose widths, depths and layers are drawn with Python's seed."""

from __future__ import annotations

from collections.abc import Callable
from random import choice, randint

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scripts.networks.architectures import Residual


class Join(nn.Module):
    """Applies a function to the results of its branches."""

    def __init__(self, function: Callable[..., object], *branches: nn.Module) -> None:
        super().__init__()
        self.function, self.branches = function, nn.ModuleList(branches)

    def forward(self, x: Tensor) -> object:
        return self.function(*(branch(x) for branch in self.branches))


def conv(cin: int, cout: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    return nn.Conv2d(cin, cout, kernel, stride, kernel // 2 * dilation, dilation)


def unit(cin: int, cout: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    activation = choice([nn.ReLU(), nn.ReLU(), nn.LeakyReLU(0.1), nn.Hardswish()])
    return nn.Sequential(
        conv(cin, cout, kernel, stride, dilation), nn.BatchNorm2d(cout), activation
    )


def logits(width: int) -> list[nn.Module]:
    return [unit(width, 96, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(96, 120)]


def classifier() -> nn.Module:
    a, b = choice([8, 12]), choice([16, 24])
    return nn.Sequential(
        unit(3, a, choice([3, 5, 7])),
        nn.MaxPool2d(3, 2, randint(0, 1), ceil_mode=choice([False, True])),
        *(Residual(unit(a, a), unit(a, a)) for _ in range(randint(1, 2))),
        nn.AvgPool2d(3, randint(1, 2), 1, count_include_pad=choice([False, True])),
        unit(a, b, 3, 2),
        Residual(nn.Conv2d(b, b, 3, padding=1, groups=choice([4, b])), nn.ReLU(), unit(b, b, 1)),
        *logits(b),
        choice([nn.Identity(), nn.Identity(), nn.Softmax(1)]),
    )


def unet() -> nn.Module:
    mode, corners = choice([("nearest", None), ("bilinear", False), ("bilinear", True)])

    def merge(skip: Tensor, low: Tensor) -> Tensor:
        return torch.cat([skip, F.interpolate(low, skip.shape[2:], None, mode, corners)], 1)

    def level(width: int, depth: int) -> nn.Module:
        inner = level(2 * width, depth - 1) if depth else unit(2 * width, 2 * width, dilation=2)
        pool = choice([nn.MaxPool2d(2), nn.AvgPool2d(3, 2, 1)])
        low = nn.Sequential(pool, unit(width, 2 * width), inner)
        return nn.Sequential(Join(merge, nn.Identity(), low), unit(3 * width, width))

    width, head = choice([4, 6, 8]), choice([nn.Identity(), nn.Sigmoid(), nn.Softmax(1)])
    return nn.Sequential(unit(3, width), level(width, 1), conv(width, 4, 1), head)


def upscaler() -> nn.Module:
    width, factor = choice([8, 12]), randint(2, 3)
    norm = nn.InstanceNorm2d(width, affine=True)
    return nn.Sequential(
        conv(3, width, 5),
        nn.PReLU(width),
        nn.Upsample(scale_factor=choice([0.4, 0.5]), mode=choice(["bilinear", "bicubic"])),
        Residual(conv(width, width), norm, nn.ReLU(), conv(width, width)),
        nn.ConvTranspose2d(width, width, *choice([(4, 2, 1), (3, 2, 1, 1)])),
        nn.ReLU(),
        conv(width, 3 * factor**2),
        nn.PixelShuffle(factor),
    )


def mixer() -> nn.Module:
    """ConvNeXt's blocks, then attention over the positions."""
    width = choice([12, 16, 24])

    def block() -> nn.Module:
        return Residual(
            nn.Conv2d(width, width, 5, padding=2, groups=width),
            Join(lambda x: x.permute(0, 2, 3, 1), nn.Identity()),
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            Join(lambda x: x.permute(0, 3, 1, 2), nn.Linear(2 * width, width)),
        )

    def attend(*maps: Tensor) -> Tensor:
        q, k, v = (m.flatten(2) for m in maps)
        return (q.transpose(1, 2) @ k / width**0.5).softmax(-1) @ v.transpose(1, 2)

    blocks = [block() for _ in range(randint(2, 3))]
    attention = Join(attend, *(conv(width, width, 1) for _ in range(3)))
    return nn.Sequential(nn.Conv2d(3, width, 4, 4), *blocks, attention)


def detector() -> nn.Module:
    """Two outputs, behind a difference, a ratio and a concatenation of branches."""
    width = choice([8, 12])
    positive = nn.Sequential(conv(width, width, 1), nn.Softplus())
    scores = nn.Sequential(conv(width, choice([4, 6])), choice([nn.Identity(), nn.Sigmoid()]))
    return nn.Sequential(
        unit(3, width, 3, 2),
        Join(torch.sub, unit(width, width), unit(width, width, dilation=2)),
        Join(lambda a, b: (a.sigmoid() + 0.5) / (b + 0.5), conv(width, width), positive),
        Join(lambda *ys: torch.cat(ys, 1), unit(width, width, 1), unit(width, width)),
        nn.MaxPool2d(3, 2, 1),
        unit(2 * width, width),
        Join(lambda *ys: ys, conv(width, 4), scores),
    )


def quantized() -> nn.Module:
    """Tanh fills the range of 8 bits, so that pairs of products can overflow 16."""
    width = choice([8, 16])
    return nn.Sequential(conv(3, width), nn.Tanh(), conv(width, 8, choice([1, 3])))


def deep() -> nn.Module:
    """More than 50 convs in a row."""
    width = choice([12, 16, 24])
    blocks = [
        Residual(unit(width, width, 1), unit(width, width), unit(width, width, 1))
        for _ in range(17)
    ]
    head = choice([logits(width), [conv(width, 8)]])
    return nn.Sequential(unit(3, width, 3, 2), *blocks, *head)


FAMILIES = {
    build.__name__: build
    for build in (classifier, unet, upscaler, mixer, detector, quantized, deep)
}
