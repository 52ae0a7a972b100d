"""Write cases of whole networks with planted faults or narrow arithmetic, for kept_causes."""

from __future__ import annotations

import argparse
import json
import random
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice, product
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from scripts.networks import real_inputs
from scripts.networks.calibration import calibrate
from scripts.networks.case_folder import MODEL, Tensors, relative_error, write_data_set
from scripts.networks.conversions import quantize
from scripts.networks.drawn_architectures import FAMILIES
from scripts.networks.peers import NARROW_PEERS, SIGNIFICANT_BITS, Subject
from scripts.verify.faults import CONV_FAULTS, LISTED, UNLISTED
from scripts.verify.harness import TRIAL, Truth, workspace
from scripts.verify.network import Draft, Network, NoPlace, one_of

NETWORKS_PER_FAMILY = 6
TRAINED = {"resnet18": "photo", "resnet50": "photo", "whisper": "speech"}
ZOO = (
    *("resnet18", "resnet50", "mobilenet_v2", "unet2d", "unet3d", "dcgan", "vocoder"),
    *("tf_style", "dynamic_shape"),
)
SIDES = ("expected", "model")
# In pairs, each of these meets each other: no fitted values, and no two on one node.
PAIRED = (
    *("kernel-flipped", "pads-shifted", "input-channels-reversed", "output-activation"),
    *("pool-counts-padding", "resize-coordinates", "depth-to-space-order", "operands-swapped"),
)
SUBTLE = ("input-rescaled-256", "norm-epsilon", "gelu-approximation", "bias-dropped", "pad-mode")
# Relative rms. Honest runs differ by about 1e-6 in float32, and by a step in 8 bits.
SMALLEST_EFFECT, SMALLEST_QUANTIZED_EFFECT = 3e-5, 3e-2
FEWEST_VALUES = 16  # distinct ones, in millionths of the largest
ATTEMPTS = 200
# Of each kind: a conv's cause, another listed one, pairs, unlisted faults and excused ones.
COUNTS, TRAINED_COUNTS = (12, 12, 40, 123, 8), (1, 4, 1, 1, 0)


def draw_subject(family: str, index: int, seed: int, root: Path) -> Subject:
    """Writes a sound case, of a photograph. Two networks in three keep their BatchNorms."""
    name = f"{family}{index}"
    random.seed(f"{seed} {name}")
    torch.manual_seed(random.getrandbits(32))
    shape = (random.randint(2, 3), 3, random.randint(30, 44), random.randint(30, 44))
    shape = shape if family in ("classifier", "deep") else (1, *shape[1:])
    net = FAMILIES[family]()
    epsilon = random.choice([1e-5, 1e-5, 1e-3])
    for layer in net.modules():
        if hasattr(layer, "eps"):
            layer.eps = epsilon
    calibrate(net, shape)
    x = real_inputs.preprocessed(real_inputs.photograph(shape), random.choice(["unit", "imagenet"]))
    outputs = ("boxes", "scores") if family == "detector" else ("output",)
    subject = Subject(net, x, root / name / MODEL, outputs, (17, 20)[index % 2], index % 3 == 0)
    subject.path.parent.mkdir(parents=True)
    subject.export()
    if family == "quantized":
        quantize(subject.path, "qoperator", [x.numpy()])
    peer = "ort" if family == "quantized" else "ort-plain"
    write_data_set(subject.path.parent, subject.inputs, subject.run(peer))
    return subject


def objection(network: Network, outputs: Tensors) -> str | None:
    """Why a trial with these outputs would say nothing. No run of convcheck has a part in this."""
    if not all(np.isfinite(y).all() for y in outputs.values()):
        return "its outputs are not finite"
    least = SMALLEST_EFFECT if network.sites else SMALLEST_QUANTIZED_EFFECT
    if relative_error(outputs, network.outputs) < least:
        return "its effect is within rounding"
    levels = (np.unique(np.round(y / (abs(y).max() or 1), 6)) for y in outputs.values())
    return "its outputs are saturated" if sum(map(len, levels)) < FEWEST_VALUES else None


def describe(folder: Path, truths: Sequence[Truth], **facts: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TRIAL).write_text(json.dumps({"truths": list(map(asdict, truths)), **facts}) + "\n")


def plant(
    rng: Generator, network: Network, kinds: Sequence[str], folder: Path, side: str, *options: str
) -> list[Truth]:
    """Writes one trial; returns its faults if it counts. Each of two must have its own effect."""
    faults = [((LISTED | UNLISTED)[kind], int(rng.integers(2**32))) for kind in kinds]
    runs = []
    for chosen in [faults, *([[fault] for fault in faults] if len(faults) > 1 else [])]:
        draft = Draft(network, in_model=side == "model")
        truths = [fault(np.random.default_rng(seed), draft) for fault, seed in chosen]
        runs.append((draft, truths, draft.run()))
    draft, truths, outputs = runs[0]
    if len(truths) > 1 and set(truths[0].nodes) & set(truths[1].nodes):
        raise NoPlace
    left_out = next(filter(None, (objection(network, y) for _, _, y in runs)), None)
    effect = f"{relative_error(outputs, network.outputs):.1e}"
    describe(folder, truths, effect=effect, options=options, left_out=left_out)
    if left_out:
        return []
    draft.store(folder, outputs)
    return truths


def trials(
    root: Path, group: str, kind: str, networks: Sequence[Network], seed: int
) -> Iterator[tuple[Path, list[Truth]]]:
    """Writes trials and yields those that count, until there seems to be no place for one."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{group} {kind} {networks[0].name}".encode())])
    index = failures = 0
    while failures < ATTEMPTS:
        network, side = one_of(rng, networks), one_of(rng, SIDES)
        kinds = list(rng.choice(PAIRED, 2, replace=False)) if kind == "pair" else [kind]
        options = ["--precision", one_of(rng, list(SIGNIFICANT_BITS))] if group == "excused" else []
        folder = root / group / f"{kind}_{network.name}_{side}_{index}"
        try:
            truths = plant(rng, network, kinds, folder, side, *options)
        except NoPlace:
            failures += 1
            continue
        index += 1
        failures = 0 if truths else failures + ATTEMPTS // (2 * len(networks))
        if truths:
            yield folder, truths


def write_faults(root: Path, networks: Sequence[Network], seed: int, counts: Sequence[int]) -> None:
    of_convs, listed, pairs, unlisted, excused = counts
    plan = [
        *(("listed", kind, of_convs if kind in CONV_FAULTS else listed) for kind in LISTED),
        ("pairs", "pair", pairs),
        *(("unlisted", kind, unlisted) for kind in UNLISTED),
        *(("excused", kind, excused) for kind in SUBTLE),
    ]
    for group, kind, count in plan:
        made = len(list(islice(trials(root, group, kind, networks, seed), count)))
        print(f"{group}/{kind}: {made}", flush=True)


def write_narrow(root: Path, name: str, subject: Subject) -> None:
    exact = subject.run("onednn")
    for (precision, peer), folded in product(NARROW_PEERS, (False, True)):
        outputs = subject.run_narrow(precision, peer, folded)
        folder = root / "narrow" / f"{precision}_{name}_{peer}_{'folded' if folded else 'unfolded'}"
        subject.store(folder, outputs)
        # float16 and TF32 have the same 11 bits, and differ only in what else is rounded.
        alike = ["tf32", "float16"] if precision != "bfloat16" and peer != "autocast" else []
        truth = Truth([f"precision-{p}" for p in alike or [precision]], [])
        describe(folder, [truth], effect=f"{relative_error(outputs, exact):.1e}")


def write_small(root: Path, seed: int) -> None:
    networks = []
    for family, index in product(FAMILIES, range(NETWORKS_PER_FAMILY)):
        if family == "deep" and index >= NETWORKS_PER_FAMILY // 2:
            continue
        subject = draw_subject(family, index, seed, root / ".sound")
        if family == "deep":
            write_narrow(root, subject.path.parent.name, subject)
        networks.append(Network(subject.path))
    write_faults(root, networks, seed, COUNTS)


def write_trained(root: Path, trained: Path, seed: int) -> None:
    from scripts.verify.trained_models import MODELS  # needs timm and transformers

    for name, data in TRAINED.items():
        (folder,) = trained.glob(f"honest/{data}_{name}_*_float32_ort-plain")
        network = Network(folder / MODEL, weights=root / ".sound" / f"{name}.weights")
        write_faults(root, [network], seed, TRAINED_COUNTS)
        if name == "resnet50":
            net, _ = MODELS[name].load(MODELS[name].repository)
            subject = Subject(net.eval(), torch.tensor(network.inputs["input"]), folder / MODEL)
            write_narrow(root, name, subject)


def write_zoo(root: Path, zoo: Path, seed: int) -> None:
    """Each conv cause once in each model that computes in float32."""
    (root / ".sound").mkdir(exist_ok=True)
    for name in ZOO:
        network = Network(zoo / name / MODEL, weights=root / ".sound" / f"zoo-{name}.weights")
        made = [next(trials(root, "zoo", kind, [network], seed), None) for kind in CONV_FAULTS]
        print(f"zoo/{name}: {sum(map(bool, made))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--trained", type=Path, help="add the models that trained_models kept here")
    parser.add_argument("--zoo", type=Path, help="add conv faults in make_zoo's models here")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    with workspace(args.out) as root:
        write_small(root, args.seed)
        if args.trained:
            write_trained(root, args.trained, args.seed)
        if args.zoo:
            write_zoo(root, args.zoo, args.seed)


if __name__ == "__main__":
    main()
