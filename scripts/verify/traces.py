"""Nameless, shuffled, partial dumps with zero, one and three faults: each must be located."""

from __future__ import annotations

import copy
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from scripts.networks import dumps, make_wider_zoo, make_zoo
from scripts.networks.case_folder import DATA_SET, MODEL, Array, read_tensors, write_data_set
from scripts.networks.export import instantiate
from scripts.verify.harness import CaseReport, Tally, argument_parser, check, workspace

Faults = Sequence[tuple[str, str]]
Run = Callable[[Faults], tuple[list[Array], list[Array]]]  # gives the dump and the outputs

ZOO = {**make_zoo.CASES, **make_wider_zoo.CASES}
NEAR = 8  # nodes
NARROW_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
SHARES = (1.0, 0.7, 0.5)


@dataclass(frozen=True)
class Tallies:
    located: Tally
    held: Tally
    contained: Tally
    clean: Tally


def onnxruntime_run(folder: Path, model: onnx.ModelProto, rng: np.random.Generator) -> Run:
    def run(faults: Faults) -> tuple[list[Array], list[Array]]:
        faulty = dumps.with_faults(model, faults, rng)
        values = dumps.onnxruntime_dump(faulty, read_tensors(folder, "input"))
        return list(values.values()), [values[y.name] for y in model.graph.output]

    return run


def pytorch_run(
    folder: Path, model: onnx.ModelProto, rng: np.random.Generator, channels_last: bool
) -> Run | None:
    """For a zoo model whose conv modules run in the order of its conv nodes."""
    case = ZOO.get(folder.name)
    if not case or case.convert or (channels_last and len(case.shape) != 4):
        return None
    net, x = instantiate(case, 0)
    if not np.array_equal(x.numpy(), read_tensors(folder, "input")["input"]):
        sys.exit(f"{folder} was not made with the seed 0")
    order: list[str] = []
    probe = copy.deepcopy(net)
    for name, module in probe.named_modules():
        if isinstance(module, nn.modules.conv._ConvNd):
            module.register_forward_hook(lambda *_, name=name: order.append(name))
    probe(x)
    nodes = [node.name for node in dumps.convs_with_own_weights(model)]
    if len(nodes) != len(order) or len(set(order)) != len(order):
        return None

    def run(faults: Faults) -> tuple[list[Array], list[Array]]:
        faulty = copy.deepcopy(net)
        for node, fault in faults:
            weight = faulty.get_parameter(f"{order[nodes.index(node)]}.weight").data
            weight.copy_(torch.from_numpy(dumps.FAULTS[fault](weight.numpy(), rng)))
        if not channels_last:
            return dumps.pytorch_dump(faulty, x, as_stored=False)
        last = torch.channels_last
        faulty = faulty.to(memory_format=last)
        return dumps.pytorch_dump(faulty, x.contiguous(memory_format=last), as_stored=True)

    return run


def judge(
    case: CaseReport, faults: Faults, model: onnx.ModelProto, row: str, name: str, tallies: Tallies
) -> bool:
    position = {node.name: i for i, node in enumerate(model.graph.node)}
    found = case.get("divergences", [])
    said = f"{name} {faults}: {case['verdict']}, {[(d['node'], len(d['nodes'])) for d in found]}"
    hits = []
    for node, _ in faults:
        holders = [d for d in found if node in d["nodes"]]
        hits.append(any(abs(position[d["node"]] - position[node]) <= NEAR for d in holders))
        tallies.located.record(row, hits[-1], f"{node} in {said}")
        tallies.held.record(row, bool(holders), f"{node} in {name}: {case['message']}")
        tallies.contained.record(row, any(len(d["nodes"]) <= NEAR for d in holders), "")
    invented = [d for d in found if not any(node in d["nodes"] for node, _ in faults)]
    clean = not invented and (bool(faults) or case["verdict"] == "pass")
    tallies.clean.record(row, clean, f"{said} {case['message']}")
    return clean and all(hits)


def verify(
    convcheck: Path, folder: Path, root: Path, count: int, seed: int, tallies: Tallies
) -> None:
    rng = np.random.default_rng([seed, *folder.name.encode()])
    model = onnx.load(folder / MODEL)
    convs = [node.name for node in dumps.convs_with_own_weights(model)]
    runs = {
        "onnxruntime": onnxruntime_run(folder, model, rng),
        "PyTorch": pytorch_run(folder, model, rng, channels_last=False),
        "PyTorch, channels-last": pytorch_run(folder, model, rng, channels_last=True),
    }
    narrow = any(t.data_type in NARROW_TYPES for t in model.graph.initializer)
    kinds = [kind for kind in dumps.FAULTS if not (narrow and kind == "nudged")]  # below rounding
    for source, run in runs.items():
        for trial, wanted in enumerate((0, 1, 3) * count):
            if not run or wanted > len(convs):
                continue
            faults = [(str(n), str(rng.choice(kinds))) for n in rng.choice(convs, wanted, False)]
            tensors, outputs = run(faults)
            share = float(rng.choice(SHARES))
            case = root / f"{folder.name}_{source.replace(', ', '_')}_{trial}"
            names = (y.name for y in model.graph.output)
            write_data_set(
                case, read_tensors(folder, "input"), dict(zip(names, outputs, strict=True))
            )
            for file in folder.glob(f"{MODEL}*"):
                (case / file.name).hardlink_to(file.resolve())
            dumps.write_dump(case / DATA_SET / "trace.npz", tensors, share, rng)
            report = check(convcheck, case, "--search-time", "0")[0]
            if judge(report, faults, model, f"{source}, {share:.0%}", case.name, tallies):
                shutil.rmtree(case)


def main() -> int:
    parser = argument_parser(__doc__, count=1)
    parser.add_argument("folders", type=Path, nargs="+", help="case folders, such as the zoo's")
    options = parser.parse_args()
    tallies = Tallies(Tally(), Tally(), Tally(), Tally())
    with workspace(options.keep) as root:
        for folder in options.folders:
            verify(options.convcheck, folder, root, options.count, options.seed, tallies)
    located = tallies.located.report(f"Faults in a stretch, within {NEAR} nodes of its node", 0.99)
    tallies.held.report("Faults in a stretch of any length")
    tallies.contained.misses.clear()
    tallies.contained.report(f"Faults in a stretch of at most {NEAR} nodes")
    return not (tallies.clean.report("Runs with nothing invented") and located)


if __name__ == "__main__":
    sys.exit(main())
