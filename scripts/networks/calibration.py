"""Seeded random weights and inputs, calibrated so that activations stay near 1."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize

CALIBRATION_BATCH = 16


def sample(shape: tuple[int, ...]) -> Tensor:
    """Noise at several spatial scales; white noise alone would vanish under pooling."""
    x = torch.randn(shape)
    for step in (4, 16, 64):
        coarse = shape[:2] + tuple(-(-size // step) for size in shape[2:])
        x += F.interpolate(torch.randn(coarse), size=shape[2:])
    return x / 2


def scale_to_unit_output(layer: nn.Module, args: tuple[Tensor, ...]) -> None:
    """Pre-forward hook: scales the weight so that the output has rms 1 before the bias."""
    x = args[0]
    rms = (layer.forward(x) - layer.forward(torch.zeros_like(x))).square().mean().sqrt()
    if not rms > 0:  # a layer that starts at zero, or sees only zeros
        return
    if parametrize.is_parametrized(layer):
        layer.parametrizations.weight.original0.div_(rms)
    else:
        layer.weight.div_(rms)


@torch.no_grad()
def calibrate(net: nn.Module, shape: tuple[int, ...]) -> None:
    """Randomises biases and gains, then fits weight scales and BatchNorm statistics."""
    for name, parameter in net.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0.1, 0.2)
        elif parameter.squeeze().ndim <= 1:  # per-channel gains
            parameter.uniform_(0.3, 0.9)
    net.eval()
    hooks = []
    for layer in net.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
            layer.train()
        elif isinstance(layer, (nn.modules.conv._ConvNd, nn.Linear)):
            hooks.append(layer.register_forward_pre_hook(scale_to_unit_output))
    net(sample((CALIBRATION_BATCH, *shape[1:])))
    for hook in hooks:
        hook.remove()
    net.eval()
