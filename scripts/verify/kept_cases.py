"""Judge the cases that real_data or trained_models left in a folder, without making them again.

The folder has honest/NAME and wrong/NAME, and a NAME is DATA_NETWORK_SIZE_TYPE_PEER[_FAULT].
"""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

from scripts.verify.harness import Tally, argument_parser, check, summarise

TYPE_FIELD = 3
WIDE_TYPES = ("float32", "float64")
LEAST_PASSING = 0.9


def judge(convcheck: Path, root: Path, pattern: str = "*") -> bool:
    """Prints the tallies and their misses; returns whether the targets are met."""
    folders = sorted(root.glob(f"honest/{pattern}")) + sorted(root.glob(f"wrong/{pattern}"))
    spared, passed, caught, narrow = Tally(), Tally(), Tally(), Tally()
    verdicts: Counter[str] = Counter()
    for report in check(convcheck, folders, "--search-time", "0"):
        folder, verdict = Path(report["path"]), report["verdict"]
        fields, side = folder.name.split("_"), folder.parent.name
        kind, description = fields[TYPE_FIELD], f"{side}/{folder.name} {summarise(report)}"
        verdicts[f"{side} {verdict}"] += 1
        if side == "wrong":
            tally = caught if kind in WIDE_TYPES else narrow
            tally.record(f"{kind} {fields[-1]}", verdict == "fail", description)
        else:
            spared.record(kind, verdict in ("pass", "unchecked"), description)
            passed.record(kind, verdict == "pass", description)
    passed.misses = [miss for miss in passed.misses if miss not in spared.misses]
    met = [
        spared.report("honest outputs that raise no alarm"),
        passed.report("honest outputs that pass", LEAST_PASSING),
        caught.report("faults that fail in float32 and float64"),
    ]
    narrow.report("faults that fail in narrower types (no target)")
    print(", ".join(f"{name}: {count}" for name, count in sorted(verdicts.items())))
    return all(met)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="*", help="of names, such as '*_float16_*'")
    args = parser.parse_args()
    if not any(args.folder.glob(f"*/{args.pattern}")):
        parser.error(f"no case in {args.folder} matches {args.pattern}")
    return 0 if judge(args.convcheck, args.folder, args.pattern) else 1


if __name__ == "__main__":
    sys.exit(main())
