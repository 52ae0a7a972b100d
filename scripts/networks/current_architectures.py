"""Current architectures from their own libraries, as small as their settings allow.

Each library is imported only when one of its networks is built.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

Settings = dict[str, Any]

IMAGE, VOLUME, SOUND = (1, 3, 64, 64), (1, 1, 32, 32, 32), (1, 1, 4000)
TINY: Settings = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
STAGES = ["stage1", "stage2", "stage3", "stage4"]

Call = Callable[[Any, Tensor], Any]


class Called(nn.Module):
    """Gives any network one input, and tensors as its outputs."""

    def __init__(self, net: nn.Module, call: Call) -> None:
        super().__init__()
        self.net, self.call = net, call

    def forward(self, x: Tensor) -> Any:
        return self.call(self.net, x)


@dataclass(frozen=True)
class Architecture:
    library: str
    build: Callable[[Any], nn.Module]  # from the imported library
    call: Call = lambda net, x: net(x)
    shape: tuple[int, ...] = IMAGE
    opset: int = 18  # of the default exporter; the legacy one stops at 20

    def instantiate(self) -> nn.Module:
        return Called(self.build(import_module(self.library)), self.call)


def timm(name: str, opset: int = 18, **options: Any) -> Architecture:
    return Architecture(
        "timm", lambda lib: lib.create_model(name, num_classes=40, **options), opset=opset
    )


def detections(net: Any, x: Tensor) -> tuple[Tensor, ...]:
    return tuple(net([x[i] for i in range(x.shape[0])])[0].values())


def two_stage(name: str, classes: int, **options: Any) -> Architecture:
    def build(lib: Any) -> nn.Module:
        backbone = lib.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
        return getattr(lib, name)(backbone, classes, min_size=64, max_size=64, **options)

    return Architecture("torchvision.models.detection", build, detections)


def one_stage(name: str, **options: Any) -> Architecture:
    def build(lib: Any) -> nn.Module:
        extra = import_module("torchvision.ops.feature_pyramid_network").LastLevelP6P7(256, 256)
        backbone = lib.backbone_utils.resnet_fpn_backbone(
            backbone_name="resnet18", weights=None, returned_layers=[2, 3, 4], extra_blocks=extra
        )
        if name == "RetinaNet":  # without norms, as in its first version, every score saturates
            options["head"] = lib.retinanet.RetinaNetHead(256, 9, 3, partial(nn.GroupNorm, 32))
        return getattr(lib, name)(backbone, 3, min_size=64, max_size=64, **options)

    return Architecture("torchvision.models.detection", build, detections)


def segmenter(name: str) -> Architecture:
    return Architecture(
        "torchvision.models.segmentation",
        lambda lib: getattr(lib, name)(weights_backbone=None, num_classes=4),
        lambda net, x: net(x)["out"],
    )


def transformer(
    model: str,
    call: Call = lambda net, x: net(x)[0],
    shape: tuple[int, ...] = IMAGE,
    opset: int = 18,
    **settings: Any,
) -> Architecture:
    def build(lib: Any) -> nn.Module:
        kind = attribute(lib, model)
        if "backbone_config" in settings:
            widths = {"hidden_sizes": [16, 16, 32, 32], "depths": [1] * 4, "embedding_size": 8}
            backbone = lib.ResNetConfig(out_features=settings["backbone_config"], **widths)
            return kind(kind.config_class(**{**settings, "backbone_config": backbone}))
        return kind(kind.config_class(**settings))

    return Architecture("transformers", build, call, shape, opset)


def attribute(lib: Any, path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"{lib.__name__}.{module}") if module else lib, name)


def made(
    library: str,
    model: str,
    call: Call = lambda net, x: net(x),
    shape: tuple[int, ...] = IMAGE,
    **settings: Any,
) -> Architecture:
    return Architecture(library, lambda lib: getattr(lib, model)(**settings), call, shape)


def yolo(config: str, task: str = "DetectionModel") -> Architecture:
    def build(lib: Any) -> nn.Module:
        net = getattr(lib, task)(config, nc=4, verbose=False)
        net.model[-1].export, net.model[-1].format = True, "onnx"
        net.model[-1].max_det = 20
        return net

    return Architecture("ultralytics.nn.tasks", build)


def boxes(net: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    result = net(x)
    return result.logits, result.pred_boxes


def masks(net: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    result = net(x)
    return result.class_queries_logits, result.masks_queries_logits


def of_sound(net: Any, x: Tensor) -> Tensor:
    return net(x[:, 0])[0]


def flow(net: Any, x: Tensor) -> Tensor:
    return net(x[:, :3], x[:, 3:], num_flow_updates=2)[-1]


def resynthesis(net: Any, x: Tensor) -> Tensor:
    return net.decoder(net.encoder(x))


class Vocoder(nn.Module):
    """A spectrogram, convs, and back to a waveform."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.Sequential(nn.Conv1d(33, 48, 7), nn.GELU(), nn.Conv1d(48, 66, 3))
        self.register_buffer("window", torch.hann_window(64))

    def forward(self, x: Tensor) -> Tensor:
        spectrum = torch.stft(x[:, 0], 64, 16, window=self.window, return_complex=True)
        real, imaginary = self.convs(spectrum.abs()).chunk(2, dim=1)
        return torch.fft.irfft(torch.complex(real, imaginary), 64, dim=1)


DETR: Settings = {"d_model": 32, "decoder_layers": 1, "encoder_layers": 1, "num_queries": 10}
FEED: Settings = {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
PROPOSALS = {"rpn_post_nms_top_n_test": 20, "box_detections_per_img": 5}
WAVE: Settings = {**TINY, "conv_dim": [32] * 7, "intermediate_size": 64}
SMALL_VIT: Settings = {**TINY, "image_size": 64, "intermediate_size": 64}
BLOCKS = {"block_out_channels": (32, 32), "layers_per_block": 1, "norm_num_groups": 8}

ARCHITECTURES = {
    "convnext": timm("convnext_atto", depths=(1, 1, 2, 1)),
    "vit": timm("vit_tiny_patch16_224", opset=23, img_size=64, depth=2),
    "faster_rcnn": two_stage("FasterRCNN", 3, **PROPOSALS),
    "yolo11": yolo("yolo11n.yaml"),
    "whisper": transformer(
        "models.whisper.modeling_whisper.WhisperEncoder",
        shape=(1, 80, 100),
        opset=23,
        d_model=48,
        encoder_layers=2,
        max_source_positions=50,
    ),
    "vocoder": Architecture("torch", lambda _: Vocoder(), shape=SOUND),
    "mask_rcnn": two_stage("MaskRCNN", 3, **PROPOSALS),
    "retinanet": one_stage("RetinaNet", detections_per_img=10),
    "fcos": one_stage("FCOS", detections_per_img=10),
    "deeplabv3": segmenter("deeplabv3_mobilenet_v3_large"),
    "lraspp": segmenter("lraspp_mobilenet_v3_large"),
    "convnextv2": timm("convnextv2_atto", depths=(1, 1, 1, 1)),
    "mobilenetv4": timm("mobilenetv4_conv_small_050"),
    "efficientnet": timm("test_efficientnet"),
    "nfnet": timm("test_nfnet"),
    "swin": timm("swin_tiny_patch4_window7_224", img_size=64, depths=(2, 2), num_heads=(3, 6)),
    "eva02": timm("eva02_tiny_patch14_224", opset=23, img_size=64, patch_size=16, depth=2),
    "edgenext": timm("edgenext_xx_small", depths=(1, 2, 2, 2)),
    "mobilevit": timm("mobilevitv2_050"),
    "segformer": transformer("SegformerForSemanticSegmentation", depths=[1] * 4),
    "dinov2": transformer("Dinov2Model", opset=23, **{**SMALL_VIT, "image_size": 98}),
    "detr": transformer("DetrForObjectDetection", boxes, backbone_config=STAGES, **DETR, **FEED),
    "rt_detr": transformer(
        "RTDetrForObjectDetection",
        boxes,
        backbone_config=STAGES[1:],
        encoder_in_channels=[16, 32, 32],
        encoder_hidden_dim=32,
        decoder_in_channels=[32] * 3,
        **DETR,
        **FEED,
    ),
    "mask2former": transformer(
        "Mask2FormerForUniversalSegmentation",
        masks,
        backbone_config=STAGES,
        feature_size=32,
        mask_feature_size=32,
        hidden_dim=32,
        encoder_layers=1,
        decoder_layers=2,
        num_queries=8,
        dim_feedforward=64,
    ),
    "wav2vec2": transformer("Wav2Vec2Model", of_sound, SOUND, **WAVE),
    "wavlm": transformer("WavLMModel", of_sound, SOUND, **WAVE),
    "hifigan": transformer(
        "SpeechT5HifiGan",
        lambda net, x: net(x.transpose(1, 2)),
        (1, 80, 8),
        upsample_initial_channel=32,
        resblock_kernel_sizes=[3],
        resblock_dilation_sizes=[[1, 3]],
    ),
    "diffusion_unet": made(
        "diffusers",
        "UNet2DModel",
        lambda net, x: net(x, torch.tensor([500])).sample,
        (1, 3, 16, 16),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        **BLOCKS,
    ),
    "diffusion_vae": made(
        "diffusers",
        "AutoencoderKL",
        lambda net, x: net(x).sample,
        (1, 3, 16, 16),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **BLOCKS,
    ),
    "yolov10": yolo("yolov10n.yaml"),
    "yolov8_segment": yolo("yolov8n-seg.yaml", "SegmentationModel"),
    "monai_unet": made(
        "monai.networks.nets",
        "UNet",
        shape=VOLUME,
        spatial_dims=3,
        in_channels=1,
        out_channels=2,
        channels=(4, 8, 16),
        strides=(2, 2),
        num_res_units=1,
    ),
    "monai_segresnet": made(
        "monai.networks.nets", "SegResNet", shape=(1, 1, 16, 16, 16), blocks_down=(1, 1, 1, 1)
    ),
    "raft": made("torchvision.models.optical_flow", "raft_small", flow, (1, 6, 128, 128)),
    "videomae": transformer(
        "VideoMAEModel",
        lambda net, x: net(x.transpose(1, 2))[0],
        (1, 3, 4, 64, 64),
        num_frames=4,
        **SMALL_VIT,
    ),
    "swin2sr": transformer(
        "Swin2SRForImageSuperResolution",
        shape=(1, 3, 16, 16),
        image_size=16,
        embed_dim=16,
        depths=[2],
        num_heads=[2],
    ),
    "dpt": transformer(
        "DPTForDepthEstimation",
        backbone_out_indices=[0, 1, 2, 3],
        neck_hidden_sizes=[8, 16, 16, 32],
        fusion_hidden_size=16,
        **{**SMALL_VIT, "num_hidden_layers": 4},
    ),
    "sam": transformer(
        "SamVisionModel", window_size=3, global_attn_indexes=[1], output_channels=16, **SMALL_VIT
    ),
    "encodec": transformer(
        "EncodecModel", resynthesis, SOUND, num_filters=4, hidden_size=16, codebook_size=16
    ),
    "conformer": transformer(
        "Wav2Vec2ConformerModel", of_sound, SOUND, conv_depthwise_kernel_size=7, **WAVE
    ),
    "mamba": transformer(
        "MambaModel",
        lambda net, x: net(inputs_embeds=x, use_cache=False)[0],
        (1, 8, 32),
        hidden_size=32,
        num_hidden_layers=2,
        vocab_size=16,
    ),
}
