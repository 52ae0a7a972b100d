"""Inputs as people have them: photographs, flat images, speech and silence.

The photographs are scikit-image's public-domain and CC0 samples, and the voice is espeak-ng's.
"""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from functools import cache

import numpy as np
import skimage.data
import torch
import torch.nn.functional as F
from scipy.signal import resample_poly
from torch import Tensor

Shape = tuple[int, ...]

PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field")
SENTENCE = "A small boat drifted past the harbour wall while the keeper counted his lamps. "
SAMPLE_RATE, ESPEAK_RATE, WAV_HEADER = 16000, 22050, 44
LETTERBOX_GREY = 114 / 255
# The mean and the deviation of each channel, for pixels from 0 to 1.
PREPROCESSING = {
    name: np.array(constants, np.float32).reshape(2, -1, 1, 1)
    for name, constants in {
        "unit": (0, 1),
        "bytes": (0, 1 / 255),
        "signed": (0.5, 0.5),
        "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
        "caffe": ((123.68 / 255, 116.779 / 255, 103.939 / 255), (1 / 255,) * 3),
    }.items()
}


@cache
def picture(name: str) -> Tensor:
    return torch.from_numpy(getattr(skimage.data, name)()).permute(2, 0, 1)[None].float()


def pixels(shape: Shape) -> Tensor:
    """Photographs in whole numbers from 0 to 255, drawn with PyTorch's seed."""
    names = [PHOTOGRAPHS[i] for i in torch.randint(len(PHOTOGRAPHS), shape[:1])]
    images = [F.interpolate(picture(name), shape[2:], mode="area") for name in names]
    return torch.cat(images)[:, : shape[1]].round().contiguous()


def photograph(shape: Shape) -> Tensor:
    return pixels(shape) / 255


def preprocessed(image: Tensor, name: str) -> Tensor:
    mean, deviation = torch.from_numpy(PREPROCESSING[name])
    return (image - mean) / deviation


def letterboxed(shape: Shape, grey: float = LETTERBOX_GREY) -> Tensor:
    """A photograph between two flat bars, which take half of the image."""
    bar = shape[2] // 4
    inner = photograph((*shape[:2], shape[2] - 2 * bar, shape[3]))
    return F.pad(inner, (0, 0, bar, bar), value=grey)


@cache
def recording() -> Tensor:
    command = ["espeak-ng", "--stdout", SENTENCE * 5]
    wav = subprocess.run(command, capture_output=True, check=True).stdout
    samples = np.frombuffer(wav, "<i2", offset=WAV_HEADER) / 2**15
    return torch.from_numpy(resample_poly(samples, SAMPLE_RATE, ESPEAK_RATE)).float()


def speech(shape: Shape) -> Tensor:
    return recording()[: int(np.prod(shape))].reshape(shape).clone()


def speech_then_silence(shape: Shape) -> Tensor:
    """A third of speech, padded with zeros."""
    spoken = shape[-1] // 3
    return F.pad(speech((*shape[:-1], spoken)), (0, shape[-1] - spoken))


IMAGES: dict[str, Callable[[Shape], Tensor]] = {
    "noise": torch.randn,
    "photo": photograph,
    "bars": letterboxed,
    "black": lambda shape: letterboxed(shape, 0.0),
    "ones": torch.ones,
    "sparse": lambda shape: torch.randn(shape) * (torch.rand(shape) < 0.02),
    "two-valued": lambda shape: torch.where(torch.rand(shape) < 0.5, 0.1, 0.7),
    "bytes": pixels,
    "offset": lambda shape: 1000 + 10 * photograph(shape),
}
SOUNDS: dict[str, Callable[[Shape], Tensor]] = {
    "speech": speech,
    "pause": speech_then_silence,
    "silence": torch.zeros,
}
