"""Plants gross mistakes in convs, and holds the verdicts against what a pass had vouched for."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
import torchvision

from scripts.networks.case_folder import MODEL, read_tensors, run_onnxruntime, write_data_set
from scripts.networks.peers import Subject
from scripts.networks.weights import spoil, stored_weights, with_faults
from scripts.verify.harness import Tally, argument_parser, check, workspace


def write_fresh_convnext(folder: Path) -> Path:
    """Its layer scales of 1e-6 hide 18 of its 22 convs."""
    torch.manual_seed(0)
    module, x = torchvision.models.convnext_tiny().eval(), torch.randn(1, 3, 128, 128)
    folder.mkdir()
    subject = Subject(module, x, folder / MODEL)
    subject.export()
    write_data_set(folder, subject.inputs, subject.run("ort"))
    return folder


def plant(convcheck: Path, case: Path, scratch: Path, count: int, seed: int) -> tuple[Tally, Tally]:
    """How often a mistake fails in the convs that are vouched for, and passes in the others."""
    honest = check(convcheck, case, "--search-time", "0")[0]
    model, inputs = onnx.load(case / MODEL), read_tensors(case, "input")
    convs = list(stored := stored_weights(model))
    np.random.default_rng(seed).shuffle(convs)
    vouched, others = Tally(), Tally()
    shutil.copytree(case, scratch)
    for conv in convs[: count if "coverage" in honest else 0]:
        w = onnx.numpy_helper.to_array(stored[conv])
        for mistake in ("flipped", "scrambled"):
            if np.array_equal(spoil(w, conv, mistake, seed), w):
                continue
            wrong = with_faults(model, [(conv, mistake)], seed)
            write_data_set(scratch, inputs, run_onnxruntime(wrong, inputs))
            fails = check(convcheck, scratch, "--search-time", "0")[0]["verdict"] == "fail"
            if conv in honest.get("unvouched", []):
                others.record(mistake, not fails, f"{conv} {mistake}")
            else:
                vouched.record(mistake, fails, f"{conv} {mistake}")
    shutil.rmtree(scratch)
    print(f"{case.name}: {honest['verdict']}, {honest.get('coverage')}")
    return vouched, others


def main() -> int:
    parser = argument_parser(__doc__, count=8)
    parser.add_argument("cases", type=Path, nargs="*", help="default: a fresh ConvNeXt")
    options = parser.parse_args()
    sound = True
    with workspace(options.keep) as root:
        for case in options.cases or [write_fresh_convnext(root / "convnext")]:
            vouched, others = plant(
                options.convcheck, case, root / "planted", options.count, options.seed
            )
            sound &= not vouched.misses
            print(f"  fail where vouched for: {vouched.hits.total()} of {vouched.trials.total()}")
            print(f"  pass elsewhere: {others.hits.total()} of {others.trials.total()}")
            for miss in vouched.misses:
                print(f"  MISS {miss}")
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
