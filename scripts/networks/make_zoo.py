"""Export twelve realistic models with seeded weights as case folders, with PyTorch's outputs."""

from __future__ import annotations

import sys
from functools import partial

import torch
from torch import nn
from torchvision import models

from scripts.networks.architectures import (
    Refiner,
    TensorFlowStyle,
    UNet,
    dcgan,
    small_classifier,
    vocoder,
)
from scripts.networks.conversions import quantize_qdq
from scripts.networks.export import Case, main

IMAGENET = (1, 3, 224, 224)
unet2d = partial(UNet, 2, 3, 16, 2, nn.Sigmoid())

CASES = {
    "resnet18": Case(models.resnet18, IMAGENET, opset=13),
    "resnet50": Case(models.resnet50, IMAGENET, dynamo=True, optimise=False),
    # Optimised by onnxscript 0.5.6, two convs that share an input get the same folded bias.
    "resnet50_shared_bias": Case(models.resnet50, IMAGENET, dynamo=True, faulty=True),
    "mobilenet_v2": Case(models.mobilenet_v2, IMAGENET, opset=17),
    "unet2d": Case(unet2d, (1, 3, 64, 64), dynamo=True),
    "unet3d": Case(partial(UNet, 3, 1, 8, 3, nn.Softmax(dim=1)), (1, 1, 16, 24, 24), opset=14),
    "dcgan": Case(dcgan, (2, 100, 1, 1), opset=11),
    "vocoder": Case(vocoder, (1, 80, 32), opset=17, optimise=False),
    "tf_style": Case(TensorFlowStyle, (2, 64, 64, 3), opset=13),
    "small_fp16": Case(small_classifier, (2, 3, 64, 64), dynamo=True, dtype=torch.float16),
    "small_qdq": Case(small_classifier, (2, 3, 64, 64), opset=13, convert=quantize_qdq),
    "dynamic_shape": Case(
        Refiner, (2, 3, 37, 50), opset=17, dynamic_axes={0: "batch", 2: "height", 3: "width"}
    ),
    "external_data": Case(unet2d, (1, 3, 48, 80), dynamo=True, opset=20, external_data=True),
}

if __name__ == "__main__":
    sys.exit(main(CASES, __doc__))
