"""The zoo's own architectures; torchvision supplies the others."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm


class Residual(nn.Sequential):
    """Adds its input to the output of its layers."""

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class UNet(nn.Module):
    """Two-level U-Net over `rank` spatial axes; `up_kernel` is 2 or 3."""

    def __init__(
        self, rank: int, channels: int, width: int, up_kernel: int, head: nn.Module
    ) -> None:
        super().__init__()
        conv, up, norm, pool = (
            getattr(nn, f"{layer}{rank}d")
            for layer in ("Conv", "ConvTranspose", "BatchNorm", "MaxPool")
        )

        def block(cin: int, cout: int) -> nn.Module:
            return nn.Sequential(
                conv(cin, cout, 3, padding=1, bias=False),
                norm(cout),
                nn.ReLU(),
                conv(cout, cout, 3, padding=1, bias=False),
                norm(cout),
                nn.ReLU(),
            )

        pad, widths = up_kernel - 2, (2 * width, width)
        self.down = nn.ModuleList([block(channels, width), block(width, 2 * width)])
        self.pool = pool(2)
        self.bottom = block(2 * width, 4 * width)
        self.up = nn.ModuleList(up(2 * w, w, up_kernel, 2, pad, pad) for w in widths)
        self.merge = nn.ModuleList(block(2 * w, w) for w in widths)
        self.head = nn.Sequential(conv(width, 3, 1), head)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x))
            x = self.pool(skips[-1])
        x = self.bottom(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        return self.head(x)


def dcgan() -> nn.Module:
    """Generator from a 100-vector to a 64x64 image."""
    layers: list[nn.Module] = []
    for cin, cout, stride in ((100, 256, 1), (256, 128, 2), (128, 64, 2), (64, 32, 2)):
        layers.append(nn.ConvTranspose2d(cin, cout, 4, stride, stride - 1, bias=False))
        layers += [nn.BatchNorm2d(cout), nn.ReLU()]
    return nn.Sequential(*layers, nn.ConvTranspose2d(32, 3, 4, 2, 1, bias=False), nn.Tanh())


def vocoder() -> nn.Module:
    """Spectrogram to waveform: upsampling and dilated causal convs, all weight-normed."""

    def causal(cin: int, cout: int, kernel: int, dilation: int = 1) -> nn.Module:
        return nn.Sequential(
            nn.ConstantPad1d(((kernel - 1) * dilation, 0), 0.0),
            weight_norm(nn.Conv1d(cin, cout, kernel, dilation=dilation)),
        )

    layers = [causal(80, 128, 7)]
    for width, stride in ((64, 8), (32, 4)):
        up = nn.ConvTranspose1d(2 * width, width, 2 * stride, stride, stride // 2)
        layers += [nn.LeakyReLU(0.1), weight_norm(up)]
        layers += [Residual(nn.LeakyReLU(0.1), causal(width, width, 3, d)) for d in (1, 3, 9)]
    return nn.Sequential(*layers, nn.LeakyReLU(0.1), causal(32, 1, 7), nn.Tanh())


class TensorFlowStyle(nn.Module):
    """NHWC activations, transposed around each conv; SAME padding as an explicit Pad."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            [
                nn.Conv2d(3, 16, 3, stride=2),
                nn.Conv2d(16, 32, 5, stride=2, groups=16),
                nn.Conv2d(32, 48, 4),
                nn.Conv2d(48, 64, 3, stride=2),
            ]
        )
        self.classify = nn.Linear(64, 10)

    def forward(self, x: Tensor) -> Tensor:
        for conv in self.convs:
            total = conv.kernel_size[0] - conv.stride[0]  # the stride divides every size
            x = F.pad(x.permute(0, 3, 1, 2), (total // 2, total - total // 2) * 2)
            x = F.relu6(conv(x).permute(0, 2, 3, 1))
        return self.classify(x.mean(dim=(1, 2))).softmax(dim=-1)


def small_classifier() -> nn.Module:
    """Plain, residual and depthwise convs, then ten logits."""

    def unit(cin: int, cout: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
        conv = nn.Conv2d(cin, cout, kernel, stride, kernel // 2, groups=groups)
        return nn.Sequential(conv, nn.ReLU())

    return nn.Sequential(
        unit(3, 16, 3, 2),
        nn.MaxPool2d(2),
        Residual(unit(16, 16, 3)),
        unit(16, 32, 3, 2),
        unit(32, 32, 3, groups=32),
        unit(32, 64, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )


class Refiner(nn.Module):
    """Resizes its features back to the input's size, which the graph must compute."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Conv2d(3, 16, 3, 2, 1),
            nn.PReLU(16),
            nn.Conv2d(16, 16, 3, 1, 2, dilation=2),
            nn.ELU(),
        )
        self.decode = nn.Conv2d(16, 3, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.decode(F.interpolate(self.encode(x), size=x.shape[2:], mode="bilinear"))
