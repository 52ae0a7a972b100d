"""Judge the cases that gpu_runs wrote, with and without --precision. Needs no GPU or framework.

A name is DATA_NETWORK_SEED_PRECISION_WAY_EXPORT[_FAULT].
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from pathlib import Path

from scripts.verify.harness import TRIAL, CaseReport, Tally, argument_parser, check, summarise

CHECKS = {
    "honest": ("honest outputs that pass with their --precision", 1.0),
    "faults": ("faults that fail with it", 1.0),
    "named": ("precisions that are named without it", 0.95),
    "unnamed": ("changed weights that are not called a precision", 1.0),
}
UNLISTED = ("int8", "noise")
# These change the weights about as much as that arithmetic does, so nothing can tell them from it.
DROWNED = {("int8", "bfloat16"), *(("noise", p) for p in ("tf32", "float16", "bfloat16"))}
LONGEST_SUMMARY = 200


def is_right(name: str, precision: str, report: CaseReport) -> bool:
    causes = [explanation["causes"] for explanation in report["explanations"]]
    if name == "named":  # TF32 stands for float16's digits too
        alike = [precision, "tf32"] if precision == "float16" else [precision]
        return bool(causes) and causes[0] in [[f"precision-{p}"] for p in alike]
    if name == "unnamed":
        return report["verdict"] == "fail" and not causes
    return report["verdict"] == ("pass" if name == "honest" else "fail")


def run_check(convcheck: Path, name: str, folders: list[Path], options: list[str]) -> Tally:
    trials = {folder: json.loads((folder / TRIAL).read_text()) for folder in folders}
    batches, tally = defaultdict(list), Tally()
    for folder, trial in trials.items():
        fault, narrower = trial["fault"], trial["precision"] not in (None, "float32")
        wanted = {"honest": not fault, "faults": fault, "named": narrower and not fault}
        wanted["unnamed"] = fault in UNLISTED
        if wanted[name] and (fault, trial["precision"]) not in DROWNED:
            told = narrower and name in ("honest", "faults")
            batches[("--precision", trial["precision"]) if told else ()].append(folder)
    for precision, batch in batches.items():
        for report in check(convcheck, batch, *precision, *options):
            folder = Path(report["path"])
            trial, arithmetic = trials[folder], folder.name.split("_")[3]
            if name == "named" and report["verdict"] == "pass":  # cuDNN need not use TF32
                continue
            row = f"{arithmetic} {trial['fault'] or trial['way']}"
            said = f"{folder.name} [{trial['effect']}] {summarise(report)[:LONGEST_SUMMARY]}"
            tally.record(row, is_right(name, arithmetic, report), said)
    return tally


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="*", help="of names, such as '*_tf32_*'")
    parser.add_argument("--only", choices=CHECKS, action="append", help="default: all")
    args, options = parser.parse_known_args()
    folders = [path.parent for path in sorted(args.folder.glob(f"*/{args.pattern}/{TRIAL}"))]
    if not folders:
        parser.error(f"no case in {args.folder} matches {args.pattern}")
    met = [
        run_check(args.convcheck, name, folders, options).report(*CHECKS[name])
        for name in args.only or CHECKS
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
