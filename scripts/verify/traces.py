"""Nameless, shuffled, partial dumps with zero, one and three faults: each must be located."""

from __future__ import annotations

import argparse
import copy
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from scripts.networks import dumps, make_wider_zoo, make_zoo, weights
from scripts.networks.case_folder import (
    DATA_SET,
    MODEL,
    Array,
    Tensors,
    read_tensors,
    write_data_set,
)
from scripts.networks.export import instantiate
from scripts.networks.graphs import is_narrow
from scripts.verify.harness import CaseReport, Tally, argument_parser, check, workspace

Faults = Sequence[tuple[str, str]]
Run = Callable[
    [Faults, int], tuple[list[Array], list[Array]]
]  # takes a seed; gives the dump and the outputs

ZOO = {**make_zoo.CASES, **make_wider_zoo.CASES}
NEAR = 8  # nodes
SHARES = (1.0, 0.7, 0.5)


@dataclass(frozen=True)
class Tallies:
    located: Tally
    unseparated: Tally
    held: Tally
    clean: Tally


@dataclass(frozen=True)
class Trial:
    name: str
    row: str
    faults: Faults
    dumped: set[str]  # the model's values that the dump or the outputs hold
    has_effect: Callable[[str], bool]  # the fault in that node


def onnxruntime_run(folder: Path, model: onnx.ModelProto) -> Run:
    def run(faults: Faults, seed: int) -> tuple[list[Array], list[Array]]:
        faulty = weights.with_faults(model, faults, seed)
        values = dumps.onnxruntime_dump(faulty, read_tensors(folder, "input"))
        return list(values.values()), [values[y.name] for y in model.graph.output]

    return run


def litert_run(folder: Path, model: onnx.ModelProto) -> Run:
    (x,) = read_tensors(folder, "input").values()
    return lambda faults, seed: dumps.litert_dump(weights.with_faults(model, faults, seed), x)


def pytorch_run(folder: Path, model: onnx.ModelProto, channels_last: bool) -> Run | None:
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
    nodes = list(weights.stored_weights(model))
    if len(nodes) != len(order) or len(set(order)) != len(order):
        return None

    def run(faults: Faults, seed: int) -> tuple[list[Array], list[Array]]:
        faulty = copy.deepcopy(net)
        for node, fault in faults:
            weight = faulty.get_parameter(f"{order[nodes.index(node)]}.weight").data
            weight.copy_(torch.from_numpy(weights.spoil(weight.numpy(), node, fault, seed)))
        if not channels_last:
            return dumps.pytorch_dump(faulty, x, as_stored=False)
        last = torch.channels_last
        faulty = faulty.to(memory_format=last)
        return dumps.pytorch_dump(faulty, x.contiguous(memory_format=last), as_stored=True)

    return run


def is_separated(model: onnx.ModelProto, trial: Trial, node: str) -> bool:
    """Whether a dumped value within NEAR nodes depends on that fault alone, given the others."""
    faulty = {name for name, _ in trial.faults}
    behind: dict[str, set[str]] = {}  # for each value that is not dumped, the faults that reach it
    start = next(i for i, other in enumerate(model.graph.node) if other.name == node)
    for other in model.graph.node[: start + NEAR + 1]:
        reads = () if other.op_type == "Shape" else other.input
        reached = faulty & {other.name} | {f for x in reads for f in behind.get(x, ())}
        if reached == {node} and trial.dumped.intersection(other.output):
            return True
        behind |= {y: reached for y in other.output if y not in trial.dumped}
    return False


def judge(case: CaseReport, trial: Trial, model: onnx.ModelProto, tallies: Tallies) -> bool:
    position = {node.name: i for i, node in enumerate(model.graph.node)}
    found = case.get("divergences", [])
    stretches = [(d["node"], len(d["nodes"])) for d in found]
    said = f"{trial.name} {trial.faults}: {case['verdict']}, {stretches}"
    right = True
    for node, _ in trial.faults:
        holders = [d for d in found if node in d["nodes"]]
        hit = any(abs(position[d["node"]] - position[node]) <= NEAR for d in holders)
        if not hit and not trial.has_effect(node):
            print(f"left out: the fault in {node} of {trial.name} changes no value that is stored")
            continue
        separated = is_separated(model, trial, node)
        tally = tallies.located if separated else tallies.unseparated
        tally.record(trial.row, hit, f"{node} in {said}")
        tallies.held.record(trial.row, bool(holders), f"{node} in {trial.name}: {case['message']}")
        right &= hit or not separated
    invented = [d for d in found if not any(node in d["nodes"] for node, _ in trial.faults)]
    clean = not invented and (bool(trial.faults) or case["verdict"] == "pass")
    tallies.clean.record(trial.row, clean, f"{said} {case['message']}")
    return clean and right


def has_effect(run: Run, faults: Faults, seed: int, kept: Sequence[int], node: str) -> bool:
    others = [fault for fault in faults if fault[0] != node]
    (dump, outputs), (other_dump, other_outputs) = run(faults, seed), run(others, seed)
    pairs = [*((dump[i], other_dump[i]) for i in kept), *zip(outputs, other_outputs, strict=True)]
    return not all(np.array_equal(a, b) for a, b in pairs)


def from_inputs(model: onnx.ModelProto) -> set[str]:
    """The values that are not computed from weights alone."""
    values = {x.name for x in model.graph.input} - {w.name for w in model.graph.initializer}
    for node in model.graph.node:
        if values.intersection(node.input) or any(a.HasField("g") for a in node.attribute):
            values.update(node.output)
    return values


def write_case(case: Path, folder: Path, outputs: Tensors, dump: Sequence[Array]) -> None:
    write_data_set(case, read_tensors(folder, "input"), outputs)
    for file in folder.glob(f"{MODEL}*"):
        (case / file.name).hardlink_to(file.resolve())
    np.savez(case / DATA_SET / "trace.npz", *dump)


def verify(options: argparse.Namespace, folder: Path, root: Path, tallies: Tallies) -> None:
    rng = np.random.default_rng([options.seed, *folder.name.encode()])
    model = onnx.load(folder / MODEL)
    convs = list(weights.stored_weights(model))
    names = [y.name for y in model.graph.output]
    values = dumps.onnxruntime_dump(model, read_tensors(folder, "input"))
    runs = (
        {"LiteRT": litert_run(folder, model)}
        if options.litert
        else {
            "onnxruntime": onnxruntime_run(folder, model),
            "PyTorch": pytorch_run(folder, model, channels_last=False),
            "PyTorch, channels-last": pytorch_run(folder, model, channels_last=True),
        }
    )
    narrow, activations = is_narrow(model), from_inputs(model)
    kinds = [k for k in weights.CAUSELESS if not (narrow and k == "nudged")]  # below rounding
    for source, run in runs.items():
        places: list[set[str]] = []
        for number, wanted in enumerate((0, 1, 3) * options.count):
            if not run or wanted > len(convs):
                continue
            faults = [(str(n), str(rng.choice(kinds))) for n in rng.choice(convs, wanted, False)]
            seed, share = int(rng.integers(1 << 30)), float(rng.choice(SHARES))
            tensors, outputs = run(faults, seed)
            places = places or dumps.counterparts(tensors, values)  # the first run has no fault
            kept = rng.permutation(len(tensors))[: max(round(share * len(tensors)), 2)]
            case = root / f"{folder.name}_{source.replace(', ', '_')}_{number}"
            expected = dict(zip(names, outputs, strict=True))
            write_case(case, folder, expected, [tensors[i] for i in kept])
            telling = [i for i in kept if not places[i] or places[i] & activations]
            trial = Trial(
                case.name,
                f"{source}, {share:.0%}",
                faults,
                set(names).union(*(places[i] for i in kept)),
                partial(has_effect, run, faults, seed, telling),
            )
            report = check(options.convcheck, case, "--search-time", "0")[0]
            if judge(report, trial, model, tallies):
                shutil.rmtree(case)


def main() -> int:
    parser = argument_parser(__doc__, count=1)
    parser.add_argument("folders", type=Path, nargs="+", help="case folders, such as the zoo's")
    parser.add_argument("--litert", action="store_true", help="dump with LiteRT, after onnx2tf")
    options = parser.parse_args()
    torch.set_num_threads(1)  # as in the export, or calibration gives other statistics
    tallies = Tallies(Tally(), Tally(), Tally(), Tally())
    with workspace(options.keep) as root:
        for folder in options.folders:
            verify(options, folder, root, tallies)
    located = tallies.located.report(f"Located within {NEAR} nodes", 0.99)
    tallies.unseparated.report("The same, where no tensor that near shows the fault alone")
    tallies.held.report("In a stretch of any length")
    return not (tallies.clean.report("Runs with nothing invented") and located)


if __name__ == "__main__":
    sys.exit(main())
