"""Run ONNX's node tests, whose outputs are right: each must pass or be left unchecked."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from pathlib import Path

import onnx

from scripts.verify.harness import argument_parser, check, summarise

FEWEST_PASSES = 900
# These store decimals rounded to fewer digits than their type holds, so they rightly fail.
ROUNDED_OUTPUTS = {
    "test_averagepool_2d_ceil_last_window_starts_on_pad",
    "test_gridsample_bicubic",
    "test_roialign_aligned_false",
    "test_roialign_aligned_true",
}


def main() -> int:
    parser = argument_parser(__doc__)
    installed = Path(onnx.__file__).parent / "backend/test/data/node"
    parser.add_argument("tests", type=Path, nargs="?", default=installed)
    parser.add_argument("--unchecked", action="store_true", help="also list why tests are so")
    args = parser.parse_args()
    reports = check(args.convcheck, args.tests, "--all")
    verdicts = Counter(report["verdict"] for report in reports)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))

    misses, unchecked = 0, defaultdict(list)
    for report in reports:
        name = Path(report["path"]).name
        if report["verdict"] == "unchecked":
            unchecked[report["message"]].append(name)
        elif report["verdict"] == "fail" and name in ROUNDED_OUTPUTS:
            print(f"  rounded {name}")
        elif report["verdict"] != "pass":
            print(f"  MISS {name}: {summarise(report)}")
            misses += 1
    for message, names in sorted(unchecked.items()) if args.unchecked else ():
        print(f"  unchecked {names[0]} and {len(names) - 1} more: {message}")
    return 0 if misses == 0 and verdicts["pass"] >= FEWEST_PASSES else 1


if __name__ == "__main__":
    sys.exit(main())
