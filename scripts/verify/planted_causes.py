"""Plant mistakes in the outputs of random nodes, and count how often convcheck names them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from scripts.networks.case_folder import Array
from scripts.networks.peers import narrowed
from scripts.verify.harness import (
    CaseReport,
    Tally,
    argument_parser,
    check_by_folder,
    explanations,
    summarise,
    workspace,
)
from scripts.verify.misreadings import CAUSES, FITTED, Reading, variants
from scripts.verify.node import Node, write_case
from scripts.verify.sampling import pick, random_node

PRECISIONS = ("tf32", "bfloat16", "float16")
FEWEST_VALUES = 8  # distinct ones in a channel; with fewer, many readings agree by chance
SMALLEST_CHANGE = 0.1  # relative rms; bfloat16 noise could hide a smaller mistake


@dataclass(frozen=True)
class Trial:
    row: str
    node: Node
    y: Array
    causes: frozenset[str]


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def differ(a: Array, b: Array, by: float = 1e-4) -> bool:
    return a.shape != b.shape or rms(a - b) > by * rms(b)


def is_varied(y: Array) -> bool:
    return len(np.unique(y[:, 0])) >= FEWEST_VALUES


def readings(rng: np.random.Generator) -> Iterator[Reading]:
    """Right readings, in float64, of random float32 nodes."""
    while True:
        node = random_node(rng, data=pick(rng, ("zero-mean", "zero-mean", "positive")))
        yield Reading(node.astype(np.float64))


def misread(rng: np.random.Generator, cause: str, reading: Reading) -> Reading | None:
    """A random variant of the cause, if that clearly changes the output and leaves it varied."""
    if choices := variants(cause, reading):
        wrong = pick(rng, choices)
        y = wrong.output()
        if is_varied(y) and differ(y, reading.output(), SMALLEST_CHANGE):
            return wrong
    return None


def has_plain_cause(right: Reading, y: Array) -> bool:
    """Whether one cause that fits no values reproduces y."""
    plain = (v for cause in CAUSES if cause not in FITTED for v in variants(cause, right))
    return any(not differ(variant.output(), y) for variant in plain)


def plant(rng: np.random.Generator, cause: str) -> tuple[Reading, Reading]:
    """A right reading and a wrong one. A fitted cause counts only where no other says why."""
    source = readings(rng)
    while True:
        right = next(source)
        wrong = misread(rng, cause, right)
        if wrong and not (cause in FITTED and has_plain_cause(right, wrong.output())):
            return right, wrong


def rounded(values: Array, precision: str) -> Array:
    return narrowed(torch.tensor(values.copy()), precision).numpy()


def narrow_output(reading: Reading, precision: str) -> Array:
    """Tensor cores round only the factors; the 16-bit types hold the bias and the result too."""
    node = reading.node
    reading = reading.operands(x=rounded(node.x, precision), w=rounded(node.w, precision))
    if precision == "tf32":
        return reading.output()
    bias = None if node.b is None else rounded(node.b, precision)
    return rounded(reading.operands(b=bias).output(), precision)


# ------------------------------------------------------------------ experiments


def nth_cause(index: int) -> str:
    return list(CAUSES)[index % len(CAUSES)]


def single(rng: np.random.Generator, index: int) -> Trial:
    cause = nth_cause(index)
    right, wrong = plant(rng, cause)
    return Trial(cause, right.node, wrong.output(), frozenset([cause]))


def under_noise(rng: np.random.Generator, index: int) -> Trial:
    cause, precision = nth_cause(index), pick(rng, PRECISIONS)
    right, wrong = plant(rng, cause)
    return Trial(precision, right.node, narrow_output(wrong, precision), frozenset([cause]))


def pair(rng: np.random.Generator, _: int) -> Trial:
    """Two causes without fitted values, whose joint effect no single cause has."""
    plain = [cause for cause in CAUSES if cause not in FITTED]
    source = readings(rng)
    while True:
        right = next(source)
        first, second = (plain[i] for i in sorted(rng.choice(len(plain), 2, replace=False)))
        once = misread(rng, first, right)
        twice = once and misread(rng, second, once)
        if twice and not has_plain_cause(right, y := twice.output()) and differ(y, right.output()):
            return Trial("pairs", right.node, y, frozenset([first, second]))


def precision_alone(rng: np.random.Generator, index: int) -> Trial:
    precision = PRECISIONS[index % len(PRECISIONS)]
    right = next(reading for reading in readings(rng) if is_varied(reading.output()))
    y = narrow_output(right, precision)
    return Trial(precision, right.node, y, frozenset([f"precision-{precision}"]))


def noise(rng: np.random.Generator, index: int) -> Trial:
    """Errors without a pattern, on nodes of every size, too large to come from rounding."""
    right = next(reading for reading in readings(rng) if reading.output().any())
    y = right.output()
    error = rng.standard_normal(y.shape)
    error *= rms(y) / rms(error)
    lone = np.arange(y.size).reshape(y.shape) == rng.integers(y.size)
    kinds = {
        "replaced": error,
        "added, as large as the output": y + error,
        "added, a tenth of the output": y + error / 10,
        "one wild element": y + lone * rng.uniform(3, 10) * np.abs(y).max(),
    }
    kind = list(kinds)[index % len(kinds)]
    if not differ(kinds[kind], y):  # a lone value can be replaced by itself
        return noise(rng, index)
    return Trial(kind, right.node, kinds[kind], frozenset())


def is_hit(trial: Trial, report: CaseReport) -> bool:
    named = [set(entry["causes"]) for entry in explanations(report)]
    if report["verdict"] != "fail":
        return False
    if not trial.causes:
        return not named
    allowed = trial.causes | {f"precision-{precision}" for precision in PRECISIONS}
    return any(trial.causes <= causes <= allowed for causes in named)


@dataclass(frozen=True)
class Experiment:
    draw: Callable[[np.random.Generator, int], Trial]
    title: str
    share: float  # of --count
    required: float


EXPERIMENTS = {
    "single": Experiment(single, "one cause named", 1, 0.99),
    "pair": Experiment(pair, "two causes named", 0.2, 0.9),
    "under-noise": Experiment(under_noise, "cause named under narrow arithmetic", 0.5, 0.95),
    "precision": Experiment(precision_alone, "narrow arithmetic named", 0.2, 0.95),
    "noise": Experiment(noise, "noise left unexplained", 0.5, 1),
}


def main() -> int:
    parser = argument_parser(__doc__, count=1800)
    parser.add_argument("--only", choices=EXPERIMENTS, action="append", help="default: all")
    args = parser.parse_args()
    trials: dict[str, dict[str, Trial]] = {name: {} for name in args.only or EXPERIMENTS}
    with workspace(args.keep) as root:
        for name, drawn in trials.items():
            for index in range(int(np.ceil(args.count * EXPERIMENTS[name].share))):
                rng = np.random.default_rng([args.seed, list(EXPERIMENTS).index(name), index])
                trial = drawn[f"{name}-{index:05}"] = EXPERIMENTS[name].draw(rng, index)
                write_case(root / f"{name}-{index:05}", trial.node.astype(np.float32), trial.y)
        reports = check_by_folder(args.convcheck, root)
    results = []
    for name, drawn in trials.items():
        tally = Tally()
        for folder, trial in drawn.items():
            planted = " + ".join(sorted(trial.causes)) or trial.row
            description = f"{folder} ({planted}) {trial.node}: {summarise(reports[folder])}"
            tally.record(trial.row, is_hit(trial, reports[folder]), description)
        results.append(tally.report(EXPERIMENTS[name].title, EXPERIMENTS[name].required))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
