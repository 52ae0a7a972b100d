"""Trained models on real inputs, in float32, float16 and int8: honest runs and flipped kernels."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import timm
import torch
import transformers
from torch import Tensor, nn

from scripts.networks import real_inputs
from scripts.networks.case_folder import Tensors, relative_error, run_onnxruntime
from scripts.networks.conversions import QUANTIZED_FORMS, mix_precision, quantize
from scripts.networks.peers import ONNXRUNTIME, Subject
from scripts.networks.weights import flipped_model
from scripts.verify.harness import argument_parser, workspace
from scripts.verify.kept_cases import judge

Inputs = Mapping[str, Tensor]

IMAGE = (1, 3, 224, 224)
WHISPER_SECONDS, WHISPER_POSITIONS_PER_SECOND, WAV2VEC_SECONDS = 6, 50, 2
FLIPS = {"flip-first": 0.0, "flip-last": 1.0}  # one for each input


class Fields(nn.Module):
    """Returns some fields of a transformers model's result."""

    def __init__(self, model: nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        result = self.model(x)
        return tuple(result[name] for name in self.names)


def images() -> Inputs:
    drawn = {name: real_inputs.IMAGES[name](IMAGE) for name in ("photo", "bars")}
    return {name: real_inputs.preprocessed(x, "imagenet") for name, x in drawn.items()}


def sounds(repository: str, seconds: int) -> Inputs:
    """Speech, with and without silence, through the model's own preprocessing."""
    extract = transformers.AutoFeatureExtractor.from_pretrained(repository)
    rate = real_inputs.SAMPLE_RATE
    options = {"sampling_rate": rate, "max_length": seconds * rate, "return_tensors": "pt"}
    waves = {name: real_inputs.SOUNDS[name]((seconds * rate,)) for name in ("speech", "pause")}
    field = extract.model_input_names[0]
    return {name: extract(wave.numpy(), **options)[field] for name, wave in waves.items()}


def resnet(repository: str) -> tuple[nn.Module, Inputs]:
    return timm.create_model(f"hf_hub:{repository}", pretrained=True), images()


def detr(repository: str) -> tuple[nn.Module, Inputs]:
    model = transformers.DetrForObjectDetection.from_pretrained(repository)
    return Fields(model, "logits", "pred_boxes"), images()


def whisper(repository: str) -> tuple[nn.Module, Inputs]:
    """The encoder, cut down from its 30 seconds."""
    encoder = transformers.WhisperModel.from_pretrained(repository).encoder
    positions = encoder.config.max_source_positions = WHISPER_SECONDS * WHISPER_POSITIONS_PER_SECOND
    table = encoder.embed_positions.weight[:positions]
    encoder.embed_positions = nn.Embedding.from_pretrained(table)
    return Fields(encoder, "last_hidden_state"), sounds(repository, WHISPER_SECONDS)


def wav2vec2(repository: str) -> tuple[nn.Module, Inputs]:
    model = transformers.Wav2Vec2ForCTC.from_pretrained(repository)
    return Fields(model, "logits"), sounds(repository, WAV2VEC_SECONDS)


@dataclass(frozen=True)
class Trained:
    repository: str
    load: Callable[[str], tuple[nn.Module, Inputs]]
    quantized: tuple[str, ...]
    outputs: tuple[str, ...] = ("output",)


MODELS = {
    "resnet18": Trained("timm/resnet18.a1_in1k", resnet, ("qdq", "dynamic")),
    "whisper": Trained("openai/whisper-tiny", whisper, ("qdq", "dynamic")),
    "resnet50": Trained("timm/resnet50.a1_in1k", resnet, ("qdq",)),
    "detr": Trained("facebook/detr-resnet-50", detr, ("qoperator",), ("logits", "boxes")),
    "wav2vec2": Trained("facebook/wav2vec2-base-960h", wav2vec2, ("dynamic",)),
}


def honest_runs(subject: Subject, kind: str) -> dict[str, Tensors]:
    runs = {peer: subject.run(peer) for peer in ONNXRUNTIME}
    if kind in ("float32", "float16"):  # the converted model keeps float32 at its ends
        outputs = subject.to(getattr(torch, kind)).run("onednn")
        runs["onednn"] = {name: y.astype("float32") for name, y in outputs.items()}
    return runs


def write_model(name: str, root: Path) -> None:
    """Writes the model's cases, and prints each run's distance from the plain onnxruntime's."""
    torch.manual_seed(0)
    trained = MODELS[name]
    net, inputs = trained.load(trained.repository)
    original = root / ".models" / f"{name}_float32.onnx"
    exported = Subject(net.eval(), next(iter(inputs.values())), original, trained.outputs)
    exported.export()
    for kind in ("float32", "float16", *trained.quantized):
        path = original.with_stem(f"{name}_{kind}")
        if path != original:
            shutil.copy(original, path)
        if kind == "float16":
            mix_precision(path)
        elif kind in QUANTIZED_FORMS:
            quantize(path, kind, [x.numpy() for x in inputs.values()])
        for (data, x), (fault, place) in zip(inputs.items(), FLIPS.items(), strict=True):
            subject = replace(exported, x=x, path=path)
            runs = honest_runs(subject, kind)
            wrong = run_onnxruntime(flipped_model(path, place), subject.inputs, optimise=False)
            for ending, outputs in (runs | {f"ort-plain_{fault}": wrong}).items():
                case = f"{data}_{name}_{'x'.join(map(str, x.shape))}_{kind}_{ending}"
                subject.store(root / ("honest" if ending in runs else "wrong") / case, outputs)
                print(f"{case}: {relative_error(outputs, runs['ort-plain']):.1e}", flush=True)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the cases in")
    parser.add_argument("--only", choices=MODELS, action="append", help="default: all")
    args = parser.parse_args()
    torch.set_num_threads(1)
    with workspace(args.keep) as root:
        (root / ".models").mkdir()
        for name in args.only or MODELS:
            write_model(name, root)
        return 0 if judge(args.convcheck, root) else 1


if __name__ == "__main__":
    sys.exit(main())
