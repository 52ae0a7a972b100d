"""Judge the folders of scripts.networks.make_current_models, and print them as a Markdown table.

Each model must pass, and with one kernel flipped it must fail, unless the pass has said that this
conv is not exercised.
"""

from __future__ import annotations

import resource
import shutil
import sys
from pathlib import Path

import onnx

from scripts.networks.case_folder import DATA_SET, MODEL
from scripts.networks.weights import flip_kernel
from scripts.verify.harness import CaseReport, argument_parser, check, explanations, workspace

# What the others must get instead of a pass; docs/verification.md has the reasons.
EXCEPTIONS = {
    **{f"{name}.dynamo": "fail" for name in ("deeplabv3", "rt_detr", "vocoder")},
    **{f"{n}.dynamo": "invalid" for n in ("mask2former", "yolo11", "yolov10", "yolov8_segment")},
    "mamba.torchscript": "invalid",
    **dict.fromkeys(("autoencoder.tf2onnx", "kokoro.shipped", "piper.shipped"), "unchecked"),
}


def timed_check(convcheck: Path, folder: Path) -> tuple[CaseReport, float]:
    """The report, and the processor time that it took on one thread."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    return check(convcheck, folder, "--threads", "1", "--search-time", "20")[0], used() - before


def try_flipped(
    convcheck: Path, folder: Path, honest: CaseReport, place: float, copy: Path
) -> tuple[str, float]:
    model = onnx.load(folder / MODEL)
    conv = flip_kernel(model, place, anywhere=True)
    shutil.copytree(folder / DATA_SET, copy / DATA_SET)
    onnx.save(model, copy / MODEL)
    case, seconds = timed_check(convcheck, copy)
    shutil.rmtree(copy)
    if case["verdict"] == "fail":
        named = any(
            entry["causes"] == ["kernel-flipped"] and conv in entry["nodes"]
            for entry in explanations(case)
        )
        return "fail, named" if named else "fail", seconds
    warned = conv in honest.get("unvouched", [])
    return "not exercised" if warned else f"MISSED: {case['verdict']}", seconds


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="the case folders")
    parser.add_argument("--place", type=float, default=0.0, help="of the kernel, from 0 to 1")
    parser.add_argument("--no-flips", action="store_true")
    args = parser.parse_args()
    misses = 0
    print("| model | exporter | verdict | convs vouched for | seconds | flipped | seconds |")
    print("|---|---|---|--:|--:|---|--:|")
    with workspace(None) as root:
        for folder in (folder for folder in args.models if (folder / MODEL).exists()):
            case, seconds = timed_check(args.convcheck, folder)
            verdict, coverage = case["verdict"], case.get("coverage")
            cells = [*folder.name.split("."), verdict]
            cells.append(f"{coverage['vouched']} of {coverage['convs']}" if coverage else "")
            cells += [f"{seconds:.2f}", "", ""]
            if verdict == "pass" and not args.no_flips:
                outcome, seconds = try_flipped(args.convcheck, folder, case, args.place, root / "m")
                cells[-2:] = outcome, f"{seconds:.2f}"
            print(f"| {' | '.join(cells)} |", flush=True)
            if verdict != EXCEPTIONS.get(folder.name, "pass") or "MISSED" in cells[-2]:
                print(f"MISS {folder.name}: {case['message']}", file=sys.stderr)
                misses += 1
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
