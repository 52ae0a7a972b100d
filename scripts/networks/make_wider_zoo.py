"""Export a second zoo: more tasks and operators, and models converted after their export."""

from __future__ import annotations

import sys

from torchvision import models

from scripts.networks import conversions
from scripts.networks import wider_architectures as nets
from scripts.networks.architectures import small_classifier
from scripts.networks.export import Case, main
from scripts.networks.make_zoo import IMAGENET, unet2d

SMALL = (2, 3, 64, 64)

CASES = {
    "efficientnet_b0": Case(models.efficientnet_b0, IMAGENET, opset=17),
    "shufflenet_v2": Case(models.shufflenet_v2_x0_5, IMAGENET, opset=11),
    "convnext": Case(nets.convnext, (1, 3, 128, 128), dynamo=True, opset=20),
    "grid_detector": Case(nets.GridDetector, (1, 3, 160, 192), opset=12),
    "anchor_detector": Case(
        nets.AnchorDetector, (1, 3, 160, 160), opset=14, outputs=("boxes", "scores")
    ),
    "label_map": Case(nets.LabelMap, (1, 3, 96, 128), opset=16),
    "super_resolution": Case(nets.super_resolution, (1, 3, 24, 32), dynamo=True),
    "style_transfer": Case(nets.style_transfer, (1, 3, 64, 80), opset=9),
    "keras_autoencoder": Case(
        nets.KerasAutoencoder, (1, 48, 64, 3), opset=15, convert=conversions.use_auto_pad
    ),
    "speech_lstm": Case(nets.SpeechRecogniser, (1, 1, 64, 100), opset=17),
    "denoiser_gru": Case(nets.Denoiser, (1, 1, 1600), opset=14),
    "wave_encoder": Case(nets.WaveEncoder, (1, 1, 2000), dynamo=True),
    "mixed_precision": Case(unet2d, (1, 3, 64, 64), opset=17, convert=conversions.mix_precision),
    "small_qoperator": Case(
        small_classifier, SMALL, opset=13, convert=conversions.quantize_operators
    ),
    "small_dynamic_int8": Case(
        small_classifier, SMALL, opset=13, convert=conversions.quantize_dynamically
    ),
    "small_fused": Case(small_classifier, SMALL, opset=17, convert=conversions.optimise),
}

if __name__ == "__main__":
    sys.exit(main(CASES, __doc__))
