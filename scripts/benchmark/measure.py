"""Timing whole processes, and printing tables."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.networks.case_folder import MODEL

Command = Sequence[str | Path]

ROOT = Path(__file__).resolve().parents[2]
CONVCHECK = ROOT / "build" / "convcheck"
PEER: Command = (sys.executable, Path(__file__).with_name("peer.py"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float

    def cells(self) -> list[str]:
        return [milliseconds(self.seconds), f"{self.mebibytes:.0f}"]


@dataclass(frozen=True)
class Bench:
    zoos: Callable[[], list[Path]]
    scratch: Path
    repeats: int

    def models(self) -> list[Path]:
        return [model.parent for zoo in self.zoos() for model in sorted(zoo.glob(f"*/{MODEL}"))]

    def model(self, name: str) -> Path:
        for folder in self.models():
            if folder.name == name:
                return folder
        sys.exit(f"this section needs {name} in the zoo")

    def measure(self, *commands: Command, statuses: Sequence[int] = (0,)) -> list[Cost]:
        """The commands take turns, so that a change in the machine's load meets them all."""
        memory = [self.once(command, statuses).mebibytes for command in commands]
        rounds = [[wall_time(c, statuses) for c in commands] for _ in range(self.repeats)]
        return list(map(Cost, map(min, zip(*rounds, strict=True)), memory))

    def once(self, command: Command, statuses: Sequence[int] = (0,)) -> Cost:
        """Through GNU time, since a child of this process would start with this one's peak."""
        log = self.scratch / "memory"
        timed: Command = ["/usr/bin/time", "--quiet", "--format=%M", "-o", log, *command]
        return Cost(wall_time(timed, statuses), int(log.read_text()) / 1024)


def wall_time(command: Command, statuses: Sequence[int] = (0,)) -> float:
    """A run that ends with another status did other work, so it stops the benchmark."""
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, check=False)
    seconds = time.perf_counter() - start
    if run.returncode not in statuses:
        output = (run.stdout + run.stderr)[-2000:].decode(errors="replace")
        sys.exit(f"{' '.join(map(str, command))} ended with status {run.returncode}\n{output}")
    return seconds


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f}"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 1 else 1 if ratio < 20 else 0}f}\N{MULTIPLICATION SIGN}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
