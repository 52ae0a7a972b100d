"""Export the small networks of testcases/networks, with PyTorch's outputs."""

from __future__ import annotations

import sys

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from scripts.networks.architectures import Residual
from scripts.networks.export import Case, main


def classifier() -> nn.Module:
    """Strided, residual, depthwise and grouped convs with folded BatchNorm, then five logits."""
    return nn.Sequential(
        nn.Conv2d(3, 8, (3, 5), stride=2, padding=(1, 2), bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        Residual(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU6(), nn.Conv2d(8, 8, 1)),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, padding=1, groups=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 5),
    )


class Segmenter(nn.Module):
    """Down by a Pad and a strided conv, up by ConvTranspose, then cropped to the input's size."""

    def __init__(self) -> None:
        super().__init__()
        self.pad = nn.ZeroPad2d((0, 1, 0, 1))
        self.down = nn.Conv2d(3, 8, 3, stride=2)
        self.context = nn.Conv2d(8, 8, 3, padding=2, dilation=2)
        self.up = nn.ConvTranspose2d(8, 4, 4, stride=2)
        self.head = nn.Conv2d(7, 2, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        features = self.context(self.down(self.pad(x)).relu()).relu()
        restored = self.up(features)[:, :, : x.shape[2], : x.shape[3]]
        return self.head(torch.cat([x, restored], dim=1)).sigmoid()


def upsampler() -> nn.Module:
    """One-dimensional, with weights that the graph computes from a direction and a norm."""
    return nn.Sequential(
        weight_norm(nn.Conv1d(6, 12, 5, padding=2)),
        nn.LeakyReLU(0.1),
        weight_norm(nn.ConvTranspose1d(12, 6, 7, stride=4, padding=2, output_padding=1)),
        Residual(nn.LeakyReLU(0.1), nn.Conv1d(6, 6, 3, padding=3, dilation=3)),
        nn.Conv1d(6, 1, 5, padding=2),
        nn.Tanh(),
    )


CASES = {
    "classifier": Case(classifier, (2, 3, 18, 24), dynamo=True),
    "segmenter": Case(
        Segmenter, (1, 3, 21, 26), opset=17, dynamic_axes={0: "batch", 2: "height", 3: "width"}
    ),
    "upsampler": Case(upsampler, (1, 6, 40), opset=13, optimise=False),
}

if __name__ == "__main__":
    sys.exit(main(CASES, __doc__))
