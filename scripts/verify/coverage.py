"""Plants gross mistakes in convs, and holds the verdicts against what a pass had vouched for."""

from __future__ import annotations

import copy
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
import torchvision

from scripts.networks.case_folder import MODEL, Array, read_tensors, run_onnxruntime, write_data_set
from scripts.verify.harness import Tally, argument_parser, check, workspace

WEIGHTS_AT = {"Conv": 1, "ConvTranspose": 1, "FusedConv": 1, "ConvInteger": 1, "QLinearConv": 3}
PASSING_ON = ("DequantizeLinear", "Cast", "Identity")


def write_fresh_convnext(folder: Path) -> Path:
    """Its layer scales of 1e-6 hide 18 of its 22 convs."""
    torch.manual_seed(0)
    module, x = torchvision.models.convnext_tiny().eval(), torch.randn(1, 3, 128, 128)
    folder.mkdir()
    torch.onnx.export(module, (x,), folder / MODEL, input_names=["x"], dynamo=False)
    write_data_set(folder, {"x": x.numpy()}, run_onnxruntime(folder / MODEL, {"x": x.numpy()}))
    return folder


def stored_weights(model: onnx.ModelProto, conv: onnx.NodeProto) -> onnx.TensorProto | None:
    sources = {n.output[0]: n.input[0] for n in model.graph.node if n.op_type in PASSING_ON}
    name = conv.input[WEIGHTS_AT[conv.op_type]]
    while name in sources:
        name = sources[name]
    return next((tensor for tensor in model.graph.initializer if tensor.name == name), None)


def gross_mistakes(w: Array, random: np.random.Generator) -> Iterator[tuple[str, Array]]:
    """Those that change the weights."""
    flipped = np.flip(w, tuple(range(2, w.ndim)))
    scrambled = random.permutation(w.ravel()).reshape(w.shape)
    for name, wrong in (("flipped", flipped), ("scrambled", scrambled)):
        if not np.array_equal(wrong, w):
            yield name, wrong


def plant(convcheck: Path, case: Path, scratch: Path, count: int, seed: int) -> tuple[Tally, Tally]:
    """How often a mistake fails in the convs that are vouched for, and passes in the others."""
    honest = check(convcheck, case, "--search-time", "0")[0]
    model, inputs = onnx.load(case / MODEL), read_tensors(case, "input")
    random = np.random.default_rng(seed)
    convs = [node for node in model.graph.node if node.op_type in WEIGHTS_AT]
    vouched, others = Tally(), Tally()
    shutil.copytree(case, scratch)
    for index in random.permutation(len(convs))[: count if "coverage" in honest else 0]:
        conv, weights = convs[index], stored_weights(model, convs[index])
        if weights is None:
            continue
        name, right = conv.name or conv.output[0], copy.deepcopy(weights)
        for mistake, wrong in gross_mistakes(onnx.numpy_helper.to_array(right), random):
            weights.CopyFrom(onnx.numpy_helper.from_array(wrong, right.name))
            write_data_set(scratch, inputs, run_onnxruntime(model, inputs))
            fails = check(convcheck, scratch, "--search-time", "0")[0]["verdict"] == "fail"
            if name in honest.get("unvouched", []):
                others.record(mistake, not fails, f"{name} {mistake}")
            else:
                vouched.record(mistake, fails, f"{name} {mistake}")
        weights.CopyFrom(right)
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
