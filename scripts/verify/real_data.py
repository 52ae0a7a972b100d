"""Cross kinds of data with heads: honest outputs must not fail, and faulty ones must.

Every pair of data and head is drawn once, with a size, a type and two peers taken at random.
"""

from __future__ import annotations

import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch

from scripts.networks.case_folder import Array, run_onnxruntime
from scripts.networks.conversions import QUANTIZED_FORMS, quantize
from scripts.networks.heads import HEADS, build
from scripts.networks.peers import ONNXRUNTIME, Bar, Subject, with_fault
from scripts.networks.real_inputs import IMAGES, SOUNDS
from scripts.networks.weights import flipped_model
from scripts.verify.harness import argument_parser, workspace
from scripts.verify.kept_cases import WIDE_TYPES, judge
from scripts.verify.sampling import pick

DATA = IMAGES | SOUNDS
LARGEST = (1, 512, 512)  # batch, height, width; a sound has as many samples as an image has pixels
SIZES = [(1, 24, 24), (2, 33, 47), (16, 20, 20), (1, 64, 64)] * 4 + [(1, 128, 128), (1, 224, 224)]
TYPES = ["float32"] * 8 + ["float16"] * 3 + ["bfloat16", "float64"]
FLAT_DATA = ("bars", "ones", "two-valued", "pause")
LONG_SUMS = ("average-pool", "global-pool", "mean", "instance-norm", "spatial-softmax", "gram")
QUANTIZED_HEADS = ("none", "global-pool", "softmax")

BISECTIONS, LEAST_SHARE_LOG2 = 8, -20.0


@dataclass(frozen=True)
class Trial:
    data: str
    head: str
    size: tuple[int, int, int]
    type: str  # or a quantized form

    @property
    def shape(self) -> tuple[int, ...]:
        batch, height, width = self.size
        return (batch, 3, height, width) if self.data in IMAGES else (batch, 1, height * width)

    @property
    def name(self) -> str:
        return f"{self.data}_{self.head}_{'x'.join(map(str, self.shape))}_{self.type}"


def draw_trials(rng: np.random.Generator) -> list[Trial]:
    """The covering sample, shuffled so that its start is a sample too."""
    trials = {Trial(*pair, pick(rng, SIZES), pick(rng, TYPES)) for pair in product(DATA, HEADS)}
    trials |= {Trial(*pair, LARGEST, "float32") for pair in product(FLAT_DATA, LONG_SUMS)}
    trials |= {Trial(pick(rng, list(DATA)), h, LARGEST, pick(rng, TYPES)) for h in list(HEADS)[::3]}
    for data, form in product(DATA, QUANTIZED_FORMS):
        trials.add(Trial(data, pick(rng, QUANTIZED_HEADS), pick(rng, SIZES), form))
    ordered = sorted(trials, key=lambda trial: trial.name)
    return [ordered[index] for index in rng.permutation(len(ordered))]


def least_share(subject: Subject, fault: str, bar: Bar) -> float:
    """The share of a fault that just meets the bar, within 6%; 1 if none does."""
    low, high = LEAST_SHARE_LOG2, 0.0
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        y = with_fault(subject, fault, subject.path, 2**middle).run("onednn")["output"]
        low, high = (low, middle) if bar.is_met(y) else (middle, high)
    return 2**high


def float_runs(
    rng: np.random.Generator, subject: Subject, wide: bool
) -> Iterator[tuple[str, str, Array]]:
    """Side, end of the name and output. A 16-bit fault need only meet the bar's 1%."""
    honest = {peer: subject.run(peer)["output"] for peer in subject.peers()}
    distinct = list({honest[p].tobytes(): str(p) for p in rng.permutation(list(honest))}.values())
    peers = sorted(distinct, key=lambda peer: peer != "nnpack")[:2]
    for peer in peers:
        yield "honest", peer, honest[peer]
    if wide:
        bar = Bar(subject.to(torch.float64).run("native")["output"], list(honest.values()))
    else:
        bar = Bar(honest[peers[0]], [])
    faults = [(gross := pick(rng, ["flip", "shift"]), gross, 1.0)]
    if subject.x.dtype == torch.float32:
        for fault in ("flip", "bias"):  # flat data and long sums hide a flip
            if (share := least_share(subject, fault, bar)) < 1:
                faults.append((f"slight-{fault}", fault, share))
                break
    for name, fault, share in faults:
        faulty = with_fault(subject, fault, subject.path.with_name("faulty.onnx"), share)
        if peers[0] in ONNXRUNTIME:
            faulty.export()
        if bar.is_met(y := faulty.run(peers[0])["output"]):
            yield "wrong", f"{peers[0]}_{name}", y


def quantized_runs(subject: Subject) -> Iterator[tuple[str, str, Array]]:
    for peer in ONNXRUNTIME:
        yield "honest", peer, (honest := subject.run(peer)["output"])
    y = run_onnxruntime(flipped_model(subject.path), subject.inputs, optimise=False)["output"]
    if Bar(honest, []).is_met(y):
        yield "wrong", "ort-plain_flip", y


def write_trial(trial: Trial, root: Path, seed: int) -> None:
    rng = np.random.default_rng([seed, zlib.crc32(trial.name.encode())])
    torch.manual_seed(rng.integers(2**32))
    x = DATA[trial.data](trial.shape)
    net = build(trial.head, x, deep=rng.random() < 0.4, kernel=pick(rng, [3, 3, 3, 5]))
    subject = Subject(net, x, root / ".models" / f"{trial.name}.onnx")
    if trial.type in QUANTIZED_FORMS:
        subject.export()
        quantize(subject.path, trial.type, [x.numpy(), DATA[trial.data](trial.shape).numpy()])
        runs = quantized_runs(subject)
    else:
        subject = subject.to(getattr(torch, trial.type))
        subject.export()
        runs = float_runs(rng, subject, trial.type in WIDE_TYPES)
    for side, ending, y in runs:
        subject.store(root / side / f"{trial.name}_{ending}", {"output": y})


def main() -> int:
    args = argument_parser(__doc__, count=1000).parse_args()
    torch.set_num_threads(1)
    with workspace(args.keep) as root, np.errstate(invalid="ignore", over="ignore"):
        (root / ".models").mkdir()
        for trial in draw_trials(np.random.default_rng(args.seed))[: args.count]:
            write_trial(trial, root, args.seed)
        return 0 if judge(args.convcheck, root) else 1


if __name__ == "__main__":
    sys.exit(main())
