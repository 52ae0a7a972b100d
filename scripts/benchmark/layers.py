"""The layers on which the operator is timed."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Layer:
    """One conv with the same kernel, stride, dilation and pad on every axis."""

    kind: str
    x: tuple[int, ...]
    maps: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    transposed: bool = False

    @property
    def pad(self) -> int:
        span = (self.kernel - 1) * self.dilation + 1
        return max(0, span - self.stride + 1) // 2 if self.transposed else (span - 1) // 2

    @property
    def weight_shape(self) -> tuple[int, ...]:
        outer, inner = (self.x[1], self.maps) if self.transposed else (self.maps, self.x[1])
        return (outer, inner // self.groups, *[self.kernel] * (len(self.x) - 2))

    @property
    def gigaflops(self) -> float:
        """Two operations per weight and output position; per input position if transposed."""
        lost = (self.kernel - 1) * self.dilation - 2 * self.pad
        sizes = [n if self.transposed else (n - lost - 1) // self.stride + 1 for n in self.x[2:]]
        return 2 * self.x[0] * math.prod(sizes) * math.prod(self.weight_shape) / 1e9

    def arguments(self) -> list[str]:
        """As time_conv takes them."""
        op = "ConvTranspose" if self.transposed else "Conv"
        window = (self.kernel, self.stride, self.dilation, self.pad)
        return [op, *map(str, (*self.x[:2], self.maps, self.groups, *window, *self.x[2:]))]

    def __str__(self) -> str:
        extras = {"s": self.stride, "d": self.dilation, "g": self.groups}
        listed = "".join(f" {name}{value}" for name, value in extras.items() if value > 1)
        return f"{'x'.join(map(str, self.x))} to {self.maps}, k{self.kernel}{listed}"


TUNED = [
    Layer("3x3", (1, 64, 56, 56), 64, 3),
    Layer("3x3", (1, 256, 14, 14), 256, 3),
    Layer("3x3", (1, 512, 7, 7), 512, 3),
    Layer("3x3", (8, 128, 28, 28), 128, 3),
    Layer("3x3 strided", (1, 128, 56, 56), 128, 3, stride=2),
    Layer("1x1", (1, 256, 56, 56), 64, 1),
    Layer("1x1", (1, 64, 56, 56), 256, 1),
    Layer("1x1", (1, 1024, 14, 14), 256, 1),
    Layer("1x1", (1, 512, 7, 7), 2048, 1),
    Layer("1x1", (8, 512, 28, 28), 512, 1),
    Layer("stem", (1, 3, 224, 224), 64, 7, stride=2),
    Layer("1-D dilated", (1, 128, 4096), 128, 7, dilation=3),
    Layer("grouped", (1, 256, 28, 28), 256, 3, groups=32),
    Layer("transposed", (1, 128, 32, 32), 64, 4, stride=2, transposed=True),
    Layer("transposed", (2, 512, 4, 4), 256, 4, stride=2, transposed=True),
    Layer("transposed", (1, 64, 64, 64), 32, 2, stride=2, transposed=True),
    Layer("transposed", (1, 64, 64, 64), 3, 4, stride=2, transposed=True),
    Layer("transposed", (1, 256, 256), 128, 16, stride=8, transposed=True),
    Layer("3-D", (1, 32, 16, 32, 32), 32, 3),
    Layer("12 channels", (1, 12, 128, 128), 12, 3),
    Layer("depthwise", (1, 144, 56, 56), 144, 3, groups=144),
    Layer("depthwise", (1, 96, 112, 112), 96, 3, stride=2, groups=96),
    Layer("depthwise", (1, 960, 7, 7), 960, 3, groups=960),
]

HELD_OUT = [
    Layer("3x3", (1, 96, 75, 100), 160, 3),
    Layer("3x3", (4, 320, 19, 19), 200, 3),
    Layer("5x5", (2, 48, 35, 35), 64, 5),
    Layer("3x3 dilated", (1, 256, 33, 33), 128, 3, dilation=12),
    Layer("1x1", (2, 384, 38, 38), 192, 1),
    Layer("1x1 strided", (1, 512, 28, 28), 1024, 1, stride=2),
    Layer("patches", (1, 3, 224, 224), 192, 16, stride=16),
    Layer("1-D dilated", (2, 80, 3000), 96, 3, dilation=27),
    Layer("1-D strided", (1, 1, 48000), 256, 10, stride=5),
    Layer("grouped", (2, 240, 20, 20), 480, 3, groups=5),
    Layer("transposed", (1, 96, 45, 60), 48, 3, stride=2, transposed=True),
    Layer("transposed 3-D", (1, 64, 8, 16, 16), 32, 2, stride=2, transposed=True),
    Layer("3-D", (1, 4, 24, 48, 48), 16, 5),
    Layer("6 channels", (1, 6, 300, 200), 10, 5),
    Layer("depthwise", (2, 192, 28, 28), 192, 7, groups=192),
    Layer("depthwise 1-D", (1, 256, 500), 256, 31, groups=256),
    Layer("tiny", (1, 2, 5, 5), 3, 3),
]
