"""Judge the first explanation of each case that network_faults wrote. Needs no framework.

The folder has GROUP/KIND_NETWORK_..., and options that are not listed here go to convcheck.
"""

from __future__ import annotations

import json
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from scripts.verify.harness import TRIAL, CaseReport, Truth, argument_parser, check, summarise

# The share of each kind that must be right. A wrong cause is never allowed.
TARGETS = {"listed": 0.95, "zoo": 0.95, "pairs": 0.9, "unlisted": 1, "narrow": 0.95, "excused": 1}
LONGEST_SUMMARY = 160
GRADES = ("right", "no cause", "WRONG", "not failed", "left out")


def grade(truths: list[Truth], report: CaseReport) -> str:
    """Right if the first explanation names each planted cause with its node, and nothing else."""
    if report["verdict"] != "fail":
        return "not failed"
    if not report["explanations"]:
        return "no cause" if truths[0].causes else "right"
    causes, nodes = (set(report["explanations"][0][key]) for key in ("causes", "nodes"))
    if not truths[0].nodes:  # narrow arithmetic is in no one node
        nodes = set()
    complete = all(causes & set(t.causes) and (nodes & set(t.nodes) or not t.nodes) for t in truths)
    sound = causes <= {c for t in truths for c in t.causes}
    sound &= nodes <= {n for t in truths for n in t.nodes}
    return "right" if complete and sound else "WRONG"


def judge(convcheck: Path, folder: Path, options: list[str]) -> str:
    """Grades one trial, and prints it unless it is right."""
    trial, start = json.loads((folder / TRIAL).read_text()), time.perf_counter()
    truths = [Truth(**truth) for truth in trial["truths"]]
    if trial.get("left_out"):
        result, outcome = "left out", trial["left_out"]
    else:
        (report,) = check(convcheck, folder, *trial.get("options", []), *options)
        result = grade(truths, report)
        outcome = f"{summarise(report)[:LONGEST_SUMMARY]} ({time.perf_counter() - start:.1f} s)"
    if result != "right":
        planted = " + ".join([*map(str, truths), *trial.get("options", [])[1:]])
        name = f"{folder.parent.name}/{folder.name}"
        print(f"{result}: {name} [{planted}, effect {trial['effect']}] {outcome}", flush=True)
    return result


def print_row(name: str, cells: list[int] | tuple[str, ...]) -> None:
    print(f"{name:<32}{''.join(f'{cell:>12}' for cell in cells)}")


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="*/*", help="such as 'listed/*_unet*'")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="judge each Nth case")
    args, options = parser.parse_known_args()
    pattern = args.pattern if "/" in args.pattern else f"*/{args.pattern}"
    folders = [path.parent for path in sorted(args.folder.glob(f"{pattern}/{TRIAL}"))]
    if not folders:
        parser.error(f"no case in {args.folder} matches {pattern}")
    groups: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for folder in folders[:: args.every]:
        result = judge(args.convcheck, folder, options)
        groups[folder.parent.name][folder.name.split("_")[0]][result] += 1
    met = True
    for group, rows in groups.items():
        print()
        print_row(group, GRADES)
        for kind, row in (rows | {"all": sum(rows.values(), Counter[str]())}).items():
            print_row(f"  {kind}", [row[name] for name in GRADES])
            counted = row.total() - row["left out"]
            met &= row["right"] >= TARGETS[group] * counted and not row["WRONG"]
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
