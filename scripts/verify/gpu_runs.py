"""Write cases with cuDNN's outputs, honest and with faults, for kept_gpu_runs. Needs a GPU."""

from __future__ import annotations

import argparse
import copy
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

from scripts.networks import cudnn, real_inputs
from scripts.networks.calibration import calibrate
from scripts.networks.case_folder import Tensors, relative_error
from scripts.networks.drawn_architectures import FAMILIES
from scripts.networks.export import to_array
from scripts.networks.peers import Subject, with_fault
from scripts.verify.harness import TRIAL

# Each with the spatial size of its input.
LONE: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "stem": (partial(nn.Conv2d, 3, 16, 7, 2, 3), (56, 56)),
    "rgb": (partial(nn.Conv2d, 3, 8, 3, 1, 1), (40, 40)),
    "three": (partial(nn.Conv2d, 64, 32, 3, 1, 1), (20, 20)),
    "wide": (partial(nn.Conv2d, 512, 32, 3, 1, 1, bias=False), (14, 14)),
    "five": (partial(nn.Conv2d, 32, 16, 5, 1, 2), (28, 28)),
    "nine": (partial(nn.Conv2d, 16, 4, 9, 1, 4, bias=False), (60, 60)),
    "row": (partial(nn.Conv2d, 32, 8, (7, 1), 1, (3, 0), bias=False), (40, 32)),
    "point": (partial(nn.Conv2d, 1024, 64, 1), (10, 10)),
    "strided": (partial(nn.Conv2d, 64, 64, 3, 2, 1), (24, 24)),
    "dilated": (partial(nn.Conv2d, 32, 16, 3, 1, 2, 2), (24, 24)),
    "grouped": (partial(nn.Conv2d, 64, 64, 3, 1, 1, groups=8), (12, 12)),
    "depthwise": (partial(nn.Conv2d, 32, 32, 5, 1, 2, groups=32), (16, 16)),
    "line": (partial(nn.Conv1d, 64, 16, 11, 1, 5), (512,)),
    "volume": (partial(nn.Conv3d, 16, 8, 3, 1, 1), (12, 12, 8)),
    "up": (partial(nn.ConvTranspose2d, 64, 16, 4, 2, 1), (12, 12)),
    "back": (partial(nn.ConvTranspose2d, 32, 16, 3, 1, 1, bias=False), (24, 24)),
    "upline": (partial(nn.ConvTranspose1d, 64, 8, 16, 8, 4), (128,)),
}
DRAWN = [name for name in FAMILIES if name != "quantized"]
TRAINED = ("resnet18", "resnet50")
FAULTS = ("flip", "bias", "int8", "noise")
WEIGHT_NOISE = {"float32": 2**-11, "tf32": 2**-10, "float16": 2**-10, "bfloat16": 2**-7}


def features(data: str, channels: int, size: tuple[int, ...]) -> torch.Tensor:
    """An image as a first layer passes it on; black stays zero."""
    image = real_inputs.IMAGES[data]((1, 3, size[0], int(torch.tensor(size[1:]).prod())))
    if channels != 3:
        image = F.conv2d(image, torch.randn(channels, 3, 3, 3) / 3, padding=1).relu()
    return image.reshape(1, channels, *size)


def draw_subject(name: str, data: str, seed: int, side: int, root: Path) -> Subject:
    random.seed(f"{seed} {name} {data}")
    torch.manual_seed(random.getrandbits(32))
    if name in LONE:
        net = LONE[name][0]()
        x = features(data, net.in_channels, LONE[name][1])
    elif name in DRAWN:
        net, shape = FAMILIES[name](), (1, 3, side, side)
        calibrate(net, shape)
        x = real_inputs.preprocessed(real_inputs.IMAGES[data](shape), "imagenet")
    else:
        from scripts.verify.trained_models import IMAGE, MODELS  # needs timm and transformers

        x = real_inputs.preprocessed(real_inputs.IMAGES[data](IMAGE), "imagenet")
        net, _ = MODELS[name].load(MODELS[name].repository)
    outputs = ("boxes", "scores") if name == "detector" else ("output",)
    return Subject(net.eval(), x, root / ".models" / f"{data}_{name}_{seed}.onnx", outputs)


@torch.no_grad()
def faulty(subject: Subject, fault: str, precision: str) -> Subject | None:
    """A flip or a lost bias in the first conv, or all weights in 8 bits or with rounding's size."""
    net = copy.deepcopy(subject.net)
    convs = [layer for layer in net.modules() if isinstance(layer, nn.modules.conv._ConvNd)]
    if fault in ("flip", "bias"):
        applies = convs[0].bias is not None if fault == "bias" else max(convs[0].kernel_size) > 1
        return with_fault(subject, fault, subject.path) if applies else None
    for w in (conv.weight for conv in convs):
        step = w.abs().amax(list(range(1, w.ndim)), keepdim=True) / torch.iinfo(torch.int8).max
        noisy = w * (1 + WEIGHT_NOISE[precision] * torch.randn_like(w))
        w.copy_(noisy if fault == "noise" else (w / step).round() * step)
    return replace(subject, net=net)


def runs(subject: Subject) -> Iterator[tuple[str, str, str, Tensors]]:
    """The precision, the way, the fault or "", and the outputs."""
    for precision, ways in cudnn.WAYS.items():
        for way in ways:
            yield precision, way, "", cudnn.run_pytorch(subject, precision, way)
        for way in cudnn.ALGORITHMS:
            if outputs := cudnn.run_algorithm(subject, precision, way):
                yield precision, way, "", outputs
        for fault in FAULTS:
            if wrong := faulty(subject, fault, precision):
                yield precision, ways[0], fault, cudnn.run_pytorch(wrong, precision, ways[0])


def exports(subject: Subject) -> dict[str, Subject]:
    """As the exporter writes it by default, with its BatchNorms, and in each 16-bit type."""
    forms = {"folded": subject} | {t: subject.to(cudnn.type_of(t)) for t in ("float16", "bfloat16")}
    if any(isinstance(layer, nn.BatchNorm2d) for layer in subject.net.modules()):
        forms["norms"] = replace(subject, folded=False)
    for form in forms:
        path = subject.path.with_stem(f"{subject.path.stem}_{form}")
        forms[form] = replace(forms[form], path=path)
        forms[form].export()
    return forms


def write_cases(subject: Subject, found: list[tuple[str, str, str, Tensors]], root: Path) -> None:
    """Leaves out a run that gave the same outputs as an earlier one in its precision."""
    exact, forms, seen = subject.to(torch.float64).run("native"), exports(subject), set()
    for precision, way, fault, outputs in found:
        key = (precision, *(y.tobytes() for y in outputs.values()))
        for form, exported in forms.items() if key not in seen else ():
            declared = form in cudnn.WAYS
            if declared and (form != precision or way == "autocast" or fault in FAULTS[2:]):
                continue
            name = f"{subject.path.stem}_{precision}_{way}_{form}{'_' * bool(fault)}{fault}"
            folder = root / ("wrong" if fault else "honest") / name
            held = {k: to_array(torch.tensor(y).to(exported.x.dtype)) for k, y in outputs.items()}
            exported.store(folder, held)
            facts = {"precision": None if declared else precision, "way": way, "fault": fault}
            facts["effect"] = f"{relative_error(outputs, exact):.1e}"
            (folder / TRIAL).write_text(json.dumps(facts) + "\n")
        seen.add(key)


def main() -> None:
    names = [*LONE, *DRAWN, *TRAINED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder, which runs of other names may share")
    parser.add_argument("--only", choices=names, action="append", help="default: all")
    parser.add_argument("--data", choices=real_inputs.IMAGES, action="append")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--side", type=int, default=40, help="of the drawn networks' images")
    args = parser.parse_args()
    torch.set_num_threads(1)
    (args.out / ".models").mkdir(parents=True, exist_ok=True)
    for name, data in product(args.only or names, args.data or ["photo", "black"]):
        subject = draw_subject(name, data, args.seed, args.side, args.out)
        write_cases(subject, list(runs(subject)), args.out)
        print(subject.path.stem, flush=True)


if __name__ == "__main__":
    main()
