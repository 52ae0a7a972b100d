"""Networks for detection, segmentation, images and audio, chosen for their variety of operators."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision import models

from scripts.networks.architectures import Residual

# ----------------------------------------------------------------------- vision


def convnext() -> nn.Module:
    """A narrow ConvNeXt for 128x128 images: 7x7 depthwise convs, LayerNorm and GELU."""
    stages = ((32, 64, 2), (64, 128, 2), (128, None, 3))
    net = models.ConvNeXt([models.convnext.CNBlockConfig(*s) for s in stages], num_classes=100)
    # The default exporter writes the adaptive pool's result through a Loop over sequences.
    net.avgpool = nn.AvgPool2d(8)
    return net


def silu_conv(cin: int, cout: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(cin, cout, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(cout), nn.SiLU())


class GridDetector(nn.Module):
    """In YOLO's manner: one output holds boxes in pixels beside class probabilities."""

    BINS, CLASSES = 8, 12

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            silu_conv(3, 16, 3, 2),
            silu_conv(16, 32, 3, 2),
            Residual(silu_conv(32, 16, 1), silu_conv(16, 32)),
            silu_conv(32, 48, 3, 2),
        )
        self.coarse = silu_conv(48, 64, 3, 2)
        self.pyramid = silu_conv(192, 64, 1)
        self.merge = silu_conv(112, 64)
        self.heads = nn.ModuleList(nn.Conv2d(64, 4 * self.BINS + self.CLASSES, 1) for _ in range(2))

    def decode(self, raw: Tensor, stride: int) -> Tensor:
        rows, columns = (torch.arange(size, dtype=raw.dtype) for size in raw.shape[2:])
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1) + 0.5
        bins, classes = raw.flatten(2).split([4 * self.BINS, self.CLASSES], dim=1)
        chances = bins.reshape(raw.shape[0], 4, self.BINS, -1).softmax(dim=2)
        before, after = (chances * torch.arange(self.BINS)[:, None]).sum(dim=2).chunk(2, dim=1)
        boxes = torch.cat([centres - before, centres + after], dim=1) * stride
        return torch.cat([boxes, classes.sigmoid()], dim=1)

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        pooled = [self.coarse(fine)]
        for _ in range(2):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        coarse = self.pyramid(torch.cat(pooled, dim=1))
        fine = self.merge(torch.cat([fine, F.interpolate(coarse, scale_factor=2)], dim=1))
        levels = zip(self.heads, (fine, coarse), (8, 16), strict=True)
        return torch.cat([self.decode(head(f), stride) for head, f, stride in levels], dim=2)


class AnchorDetector(nn.Module):
    """SSDLite without its post-processing: box offsets and class scores as two outputs."""

    def __init__(self) -> None:
        super().__init__()
        whole = models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=6)
        self.backbone, self.head = whole.backbone, whole.head

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.head(list(self.backbone(x).values()))
        return raw["bbox_regression"], raw["cls_logits"].softmax(dim=-1)


class LabelMap(nn.Module):
    """LR-ASPP on a dilated MobileNetV3, ending in ArgMax: the output is integers."""

    def __init__(self) -> None:
        super().__init__()
        self.net = models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)

    def forward(self, x: Tensor) -> Tensor:
        return self.net(x)["out"].argmax(dim=1)


def super_resolution() -> nn.Module:
    """Residual blocks, then two sub-pixel convs for four times the size."""
    layers = [nn.Conv2d(3, 32, 5, padding=2, padding_mode="replicate")]
    for _ in range(3):
        layers.append(Residual(nn.Conv2d(32, 32, 3, 1, 1), nn.Mish(), nn.Conv2d(32, 32, 3, 1, 1)))
    for _ in range(2):
        layers += [nn.Conv2d(32, 128, 3, padding=1), nn.PixelShuffle(2), nn.PReLU()]
    return nn.Sequential(*layers, nn.Conv2d(32, 3, 3, padding=1), nn.Hardtanh(-2, 2))


def style_transfer() -> nn.Module:
    """Reflected borders, InstanceNorm and nearest-neighbour upsampling."""

    def unit(cin: int, cout: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        conv = nn.Conv2d(cin, cout, kernel, stride, kernel // 2, padding_mode="reflect")
        return nn.Sequential(conv, nn.InstanceNorm2d(cout, affine=True), nn.ReLU())

    return nn.Sequential(
        unit(3, 16, 9),
        unit(16, 32, 3, 2),
        Residual(unit(32, 32), unit(32, 32)),
        nn.Upsample(scale_factor=2),
        unit(32, 16),
        nn.Conv2d(16, 3, 9, padding=4, padding_mode="reflect"),
    )


class KerasAutoencoder(nn.Module):
    """NHWC outside, with separable convs; `use_auto_pad` gives it TensorFlow's padding."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [
                nn.Conv2d(3, 16, 3, 2, 1),
                nn.Conv2d(16, 32, 5, 2, 2, groups=16),
                nn.Conv2d(32, 24, 1),
                nn.ConvTranspose2d(24, 16, 3, 2, 1, 1),
                nn.ConvTranspose2d(16, 4, 4, 2, 1),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = F.selu(layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        exponentials = (x - x.amax(dim=-1, keepdim=True)).exp()
        return exponentials / exponentials.sum(dim=-1, keepdim=True)


# ------------------------------------------------------------------------ audio


class SpeechRecogniser(nn.Module):
    """Convs over a spectrogram, a two-layer bidirectional LSTM, and log-probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            nn.Conv2d(1, 16, (11, 5), 2, (5, 2)),
            nn.BatchNorm2d(16),
            nn.Hardtanh(0, 20),
            nn.Conv2d(16, 16, (7, 5), (2, 1), (3, 2)),
            nn.ReLU(),
        )
        self.lstm = nn.LSTM(16 * 16, 48, 2, batch_first=True, bidirectional=True)
        self.letters = nn.Linear(96, 29)

    def forward(self, x: Tensor) -> Tensor:
        frames = self.convs(x).flatten(1, 2).transpose(1, 2)
        return self.letters(self.lstm(frames)[0]).log_softmax(dim=-1)


class Denoiser(nn.Module):
    """Waveform to waveform: a learnt filter bank, masked by a GRU, then overlap-add."""

    def __init__(self) -> None:
        super().__init__()
        self.analyse = nn.Conv1d(1, 64, 32, 16, 8)
        self.gate = nn.Sequential(nn.Conv1d(64, 96, 3, padding=1), nn.GLU(dim=1))
        self.gru = nn.GRU(48, 64, batch_first=True)
        self.synthesise = nn.ConvTranspose1d(64, 1, 32, 16, 8)

    def forward(self, x: Tensor) -> Tensor:
        bands = self.analyse(x)
        states = self.gru(self.gate((bands.abs() + 1).log()).transpose(1, 2))[0]
        return self.synthesise(bands * states.transpose(1, 2).sigmoid())


class WaveEncoder(nn.Module):
    """In wav2vec's manner: strided convs, a grouped positional conv and self-attention."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv1d(1, 64, 10, 5),
            nn.GroupNorm(8, 64),
            nn.GELU(),
            nn.Conv1d(64, 64, 3, 2),
            nn.GELU("tanh"),
            nn.Conv1d(64, 64, 2, 2),
            Residual(nn.Conv1d(64, 64, 16, padding="same", groups=4), nn.GELU()),
        )
        self.attend = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(self.features(x).transpose(1, 2))
