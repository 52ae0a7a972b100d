"""Plant faults in the convs of whole networks; count how many convcheck finds and names."""

from __future__ import annotations

import shutil
import sys
import time
import zlib
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from scripts.networks.case_folder import (
    MODEL,
    Tensors,
    relative_error,
    run_onnxruntime,
    write_data_set,
)
from scripts.verify.harness import (
    CaseReport,
    Tally,
    argument_parser,
    check,
    explanations,
    summarise,
    workspace,
)
from scripts.verify.misreadings import CAUSES, Reading, variants
from scripts.verify.network import Network, find_sites, rearranges_input
from scripts.verify.sampling import pick

LAYOUT = ("kernel-flipped", "kernel-transposed", "weights-in-out-swapped", "weights-channels-last")
BIAS = ("bias-dropped", "bias-repeated")
READ_WRONGLY = ("input-channels-reversed", "group-offset-lost", "dilation-ignored", "pad-mode")
SCENARIOS = {
    "exporter": (*LAYOUT, "pads-shifted", "bias-dropped"),
    "runtime": (*LAYOUT, *BIAS, *READ_WRONGLY, "pads-shifted", "input-channels-last"),
    "every-node": (*LAYOUT, *BIAS, *READ_WRONGLY),
}
# A shifted window may have a more telling name.
SHIFTS = {"odd-pad-side", "axes-mixed-up", *(c for c in CAUSES if c.startswith("pads-"))}
SMALLEST_EFFECT = 1e-4  # relative rms; a bias before a normalisation, say, has none
ATTEMPTS = 200


@dataclass(frozen=True)
class Fault:
    scenario: str
    cause: str
    nodes: tuple[str, ...]
    model: onnx.ModelProto
    outputs: Tensors  # of that model

    @property
    def nameable(self) -> bool:
        """No reading of a model brings back a bias that its exporter lost."""
        return (self.scenario, self.cause) != ("exporter", "bias-dropped")


def is_plantable(right: Reading, wrong: Reading, scenario: str, has_pad_node: bool) -> bool:
    """Whether the reading changes the node, keeps its size, and can be written into the model."""
    a, b = right.node, wrong.node
    ends = np.concatenate([wrong.pads.begin, wrong.pads.end])
    if any(wrong.sizes != right.sizes) or any(abs(wrong.pads.begin - right.pads.begin) > 1):
        return False
    if any(ends < 0) and (a.transposed or (scenario == "exporter" and not has_pad_node)):
        return False
    if wrong.border != "constant":
        return bool(ends.any())
    same_bias = a.b is None or (b.b is not None and np.array_equal(a.b, b.b))
    same_taps = all(wrong.pads.begin == right.pads.begin) and all(a.spans == b.spans)
    return rearranges_input(wrong) or not (np.array_equal(a.w, b.w) and same_bias and same_taps)


def wrong_readings(
    rng: np.random.Generator, network: Network, scenario: str, cause: str
) -> dict[str, Reading]:
    """A random variant in a random conv, or the first that keeps the size in every conv."""
    everywhere = scenario == "every-node"
    chosen = {}
    for name in network.sites if everywhere else [pick(rng, list(network.sites))]:
        right, has_pad_node = network.reading(name), network.sites[name].pad is not None
        choices = variants(cause, right)
        if everywhere and choices:
            choices = [v for v in choices if all(v.sizes == right.sizes)][:1]
            if not choices:  # this conv would change its size, and break the network
                return {}
        if choices := [v for v in choices if is_plantable(right, v, scenario, has_pad_node)]:
            chosen[name] = pick(rng, choices)
    return chosen


def draw_fault(rng: np.random.Generator, network: Network, scenario: str) -> Fault:
    honest = {name: network.values[name] for name in network.outputs}
    for _ in range(ATTEMPTS):
        cause = pick(rng, SCENARIOS[scenario])
        if readings := wrong_readings(rng, network, scenario, cause):
            model = network.rewritten(readings)
            outputs = run_onnxruntime(model, network.inputs, optimise=False)
            if SMALLEST_EFFECT < relative_error(outputs, honest) < np.inf:
                return Fault(scenario, cause, tuple(readings), model, outputs)
    sys.exit(f"none of {ATTEMPTS} faults changed the network's output")


def write_fault(folder: Path, original: Path, network: Network, fault: Fault) -> None:
    """An exporter leaves a wrong model with right outputs, and a runtime the reverse."""
    if fault.scenario == "exporter":
        write_data_set(folder, network.inputs, network.outputs)
        onnx.save(fault.model, folder / MODEL)
    else:
        write_data_set(folder, network.inputs, fault.outputs)
        (folder / MODEL).symlink_to((original / MODEL).resolve())


def is_named(fault: Fault, report: CaseReport) -> bool:
    causes = SHIFTS if fault.cause == "pads-shifted" else {fault.cause}
    return any(
        causes & set(entry["causes"]) and set(fault.nodes) & set(entry["nodes"])
        for entry in explanations(report)
    )


def run_trials(
    args: Namespace, original: Path, root: Path
) -> Iterator[tuple[Fault, CaseReport, float]]:
    """Each fault with its report and the seconds that took, from a run of its own."""
    network, scenarios = Network(original), args.only or list(SCENARIOS)
    for index in range(args.count):
        rng = np.random.default_rng([args.seed, zlib.crc32(original.name.encode()), index])
        fault = draw_fault(rng, network, scenarios[index % len(scenarios)])
        folder = root / f"{original.name}-{index:03}"
        write_fault(folder, original, network, fault)
        start = time.perf_counter()
        (report,) = check(args.convcheck, folder)
        yield fault, report, time.perf_counter() - start
        if not args.keep:
            shutil.rmtree(folder)


def has_plain_convs(folder: Path) -> bool:
    return bool(find_sites(onnx.load(folder / MODEL, load_external_data=False).graph))


def main() -> int:
    parser = argument_parser(__doc__, count=12)
    parser.add_argument("zoo", type=Path, nargs="+", help="case folders, or folders of them")
    parser.add_argument("--only", choices=SCENARIOS, action="append", help="default: all in turn")
    args = parser.parse_args()
    folders = [model.parent for path in args.zoo for model in sorted(path.rglob(MODEL))]
    detected, named = Tally(), Tally()
    with workspace(args.keep) as root:
        for original in filter(has_plain_convs, folders):
            times = []
            for fault, report, seconds in run_trials(args, original, root):
                place = fault.nodes[0] if len(fault.nodes) == 1 else f"{len(fault.nodes)} nodes"
                planted = (
                    f"{Path(report['path']).name} ({fault.scenario}, {fault.cause} in {place})"
                )
                description = f"{planted}, {seconds:.1f} s: {summarise(report)}"
                detected.record(original.name, report["verdict"] == "fail", description)
                if fault.nameable:
                    named.record(original.name, is_named(fault, report), description)
                    times.append(seconds)
            if times:
                print(f"{original.name}: median {np.median(times):.2f} s, most {max(times):.2f} s")
    return 0 if all([detected.report("failed"), named.report("node and cause named", 0.95)]) else 1


if __name__ == "__main__":
    sys.exit(main())
