"""What the verification scripts share: their options, running convcheck, and the tally."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CaseReport = dict[str, Any]

MISSES_SHOWN = 100
TRIAL = "trial.json"


@dataclass(frozen=True)
class Truth:
    """A planted fault: the causes and the nodes that an explanation may name for it."""

    causes: list[str]
    nodes: list[str]
    detail: str = ""

    def __str__(self) -> str:
        more = f" and {len(self.nodes) - 1} more" * (len(self.nodes) > 1)
        place = f"in {self.nodes[0]}{more}" if self.nodes else ""
        return " ".join(filter(None, ["|".join(self.causes[:2]), self.detail, place]))


def argument_parser(description: str | None, count: int | None = None) -> argparse.ArgumentParser:
    """Takes the program's path and, for a script that draws `count` cases, the options for that."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("convcheck", type=Path, help="the program to verify")
    if count is not None:
        parser.add_argument("--count", type=int, default=count, help="default: %(default)s")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--keep", type=Path, help="a new folder to leave the cases in")
    return parser


@contextmanager
def workspace(keep: Path | None) -> Iterator[Path]:
    """An empty folder for cases: `keep`, or else a temporary one."""
    if keep is None:
        with tempfile.TemporaryDirectory(prefix="convcheck-") as name:
            yield Path(name)
    elif keep.exists():
        sys.exit(f"{keep} exists already")
    else:
        keep.mkdir(parents=True)
        yield keep


def run_convcheck(
    convcheck: Path, command: str, *arguments: str | Path, may_refuse: bool = False
) -> dict[str, Any]:
    """The command's JSON report, which holds an "error" only if it `may_refuse`."""
    line = [convcheck, command, "--format", "json", *arguments]
    errors = subprocess.DEVNULL if may_refuse else None
    run = subprocess.run(line, stdout=subprocess.PIPE, stderr=errors, check=False)
    report = json.loads(run.stdout or "{}")
    if not report or run.returncode not in range(4) or ("error" in report and not may_refuse):
        sys.exit(f"{command} {arguments[-1]} ended with status {run.returncode} and no result")
    return report


def check(convcheck: Path, path: Path | list[Path], *options: str) -> list[CaseReport]:
    """The cases of one `convcheck check` run."""
    paths = path if isinstance(path, list) else [path]
    return run_convcheck(convcheck, "check", *options, *paths)["cases"]


def check_by_folder(convcheck: Path, root: Path, *options: str) -> dict[str, CaseReport]:
    """The reports on the case folders in `root`, by folder name."""
    return {Path(case["path"]).name: case for case in check(convcheck, root, *options)}


def explanations(case: CaseReport) -> list[dict[str, Any]]:
    """The explanations that count: only the first, which a reader acts on."""
    return case["explanations"][:1]


def summarise(case: CaseReport) -> str:
    """The verdict, with its explanations or else its message."""
    named = [
        f"{' + '.join(entry['causes'])} in {', '.join(entry['nodes'][:3])}"
        for entry in case["explanations"][:3]
    ]
    return f"{case['verdict']}: {'; '.join(named) or case.get('message', '')}"


class Tally:
    """Hits and trials by row, with a description of each miss."""

    def __init__(self) -> None:
        self.trials: Counter[str] = Counter()
        self.hits: Counter[str] = Counter()
        self.misses: list[str] = []

    def record(self, row: str, hit: bool, description: str) -> None:
        self.trials[row] += 1
        self.hits[row] += hit
        if not hit:
            self.misses.append(description)

    def report(self, title: str, required: float = 1.0) -> bool:
        """Prints the tally; returns whether there were trials and the required share hit."""
        hits, trials = self.hits.total(), self.trials.total()
        print(f"{title}: {hits} of {trials}")
        for row in sorted(self.trials):
            print(f"  {row:<44}{self.hits[row]:>6} of {self.trials[row]}")
        for miss in self.misses[:MISSES_SHOWN]:
            print(f"  MISS {miss}")
        if len(self.misses) > MISSES_SHOWN:
            print(f"  and {len(self.misses) - MISSES_SHOWN} more misses")
        return trials > 0 and hits >= required * trials
