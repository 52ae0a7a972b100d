"""`diff` passes what optimisers and converters make of a model, and finds what they break."""

from __future__ import annotations

import logging
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxsim
import onnxslim
from onnx import numpy_helper
from onnxconverter_common import float16

from scripts.networks import conversions, make_zoo, weights
from scripts.networks.case_folder import MODEL, read_tensors, relative_error, run_onnxruntime
from scripts.networks.export import export, instantiate
from scripts.networks.graphs import is_narrow
from scripts.verify.harness import CaseReport, Tally, argument_parser, run_convcheck, workspace

Conversion = Callable[[Path], None]


def diff(convcheck: Path, first: Path, second: Path) -> CaseReport:
    return run_convcheck(convcheck, "diff", "--search-time", "2", first, second)["cases"][0]


def slim(path: Path) -> None:
    onnx.save(onnxslim.slim(onnx.load(path)), path)


def simplify(path: Path) -> None:
    onnx.save(onnxsim.simplify(onnx.load(path))[0], path)


OPTIMISERS: dict[str, Conversion] = {
    "onnxslim": slim,
    "onnxsim": simplify,
    "onnxruntime basic": partial(conversions.optimise, level="basic"),
    "onnxruntime extended": conversions.optimise,
}


def narrowings(folder: Path, model: onnx.ModelProto) -> dict[str, Conversion]:
    """For a float32 model. The quantizers are calibrated on the stored input."""
    if is_narrow(model) or any(node.domain for node in model.graph.node):
        return {}
    inputs = list(read_tensors(folder, "input").values())
    forms = conversions.QUANTIZED_FORMS
    quantizers = {form: partial(conversions.quantize, form=form, inputs=inputs) for form in forms}
    return {"float16": conversions.mix_precision, **quantizers}


def converts(convert: Conversion, path: Path, folder: Path) -> bool:
    """Whether the tool gives a model that onnxruntime can run."""
    try:
        convert(path)
        run_onnxruntime(path, read_tensors(folder, "input"), optimise=False)
    except Exception as error:  # each tool has its own
        print(f"left out: {path.stem}: {str(error)[:100]}")
        return False
    return True


def verify(convcheck: Path, folder: Path, root: Path, seed: int, tally: Tally) -> None:
    model = onnx.load(folder / MODEL)
    rng = np.random.default_rng([seed, *folder.name.encode()])
    for name, convert in {**OPTIMISERS, **narrowings(folder, model)}.items():
        path = root / f"{folder.name}_{name.replace(' ', '_')}.onnx"
        onnx.save(model, path)
        if not converts(convert, path, folder):
            continue
        case = diff(convcheck, folder / MODEL, path)
        tally.record(name, case["verdict"] == "pass", f"{path.stem}: {case['message']}")
        if case["verdict"] == "pass":
            path.unlink()
    convs = list(weights.stored_weights(model))
    for fault in ("partly_lost", "scrambled") if convs and narrowings(folder, model) else ():
        node, path = str(rng.choice(convs)), root / f"{folder.name}_{fault}.onnx"
        onnx.save(weights.with_faults(model, [(node, fault)], seed), path)
        if not converts(slim, path, folder):
            continue
        case = diff(convcheck, folder / MODEL, path)
        found = [divergence["node"] for divergence in case.get("divergences", [])]
        right = len(found) == 1 and found[0].startswith(node)  # onnxslim renames what it folds
        tally.record("a fault, then onnxslim", right, f"{path.stem}: {node}: {found}")
        if right:
            path.unlink()


def verify_exporter(convcheck: Path, root: Path, tally: Tally) -> None:
    """Some versions of onnxscript give two convs that share an input the same folded bias."""
    case = replace(make_zoo.CASES["resnet18"], dynamo=True, opset=18)
    net, x = instantiate(case, 0)
    plain, optimised = root / "unoptimised.onnx", root / "optimised.onnx"
    export(replace(case, optimise=False), net, x, plain)
    export(case, net, x, optimised)
    outputs = [run_onnxruntime(path, {"input": x.numpy()}) for path in (plain, optimised)]
    convs = [node for node in onnx.load(optimised).graph.node if node.op_type == "Conv"]
    biases = [node.input[2] for node in convs]
    sharing = [
        {c.name for c in convs if c.input[2] == b} for b in set(biases) if biases.count(b) > 1
    ]
    report = diff(convcheck, plain, optimised)
    found = [divergence["node"] for divergence in report["divergences"]]
    right = len(found) == len(sharing) and all(len(pair & set(found)) == 1 for pair in sharing)
    print(f"ResNet-18 with optimize: off by {relative_error(*outputs):.1g}. {report['message']}")
    tally.record("PyTorch's optimize", right, f"{found}, but the biases are shared in {sharing}")


def clamp_at_10000(path: Path) -> None:
    onnx.save(float16.convert_float_to_float16(onnx.load(path)), path)


def verify_clamp(convcheck: Path, folder: Path, root: Path, tally: Tally) -> None:
    """Converters to float16 clamp constants at a limit that a BatchNorm's variance can exceed."""
    model = onnx.load(folder / MODEL)
    norm = next((node for node in model.graph.node if node.op_type == "BatchNormalization"), None)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    if not norm or norm.input[4] not in constants:
        return
    variance = numpy_helper.to_array(constants[norm.input[4]]).copy()
    variance[0] = 9.8e7
    constants[norm.input[4]].CopyFrom(numpy_helper.from_array(variance, norm.input[4]))
    first, second = root / "variance.onnx", root / "clamped.onnx"
    onnx.save(model, first)
    for convert in (clamp_at_10000, conversions.mix_precision):
        shutil.copy(first, second)
        convert(second)
        case = diff(convcheck, first, second)
        found = [(d["node"], "clamped at" in d["message"]) for d in case.get("divergences", [])]
        tally.record("a clamped variance", found == [(norm.name, True)], case["message"])


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="case folders, such as the zoo's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the misses in")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    tally = Tally()
    with workspace(options.keep) as root:
        for folder in options.folders:
            verify(options.convcheck, folder, root, options.seed, tally)
            verify_clamp(options.convcheck, folder, root, tally)
        verify_exporter(options.convcheck, root, tally)
    return not tally.report("Conversions")


if __name__ == "__main__":
    sys.exit(main())
