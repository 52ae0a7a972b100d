"""Hold single operators against onnxruntime, and Resize against PyTorch too: none may fail."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from onnx import helper

from scripts.networks.case_folder import Array, run_onnxruntime, store_case
from scripts.networks.graphs import build_model
from scripts.verify.harness import Tally, argument_parser, check_by_folder, summarise, workspace
from scripts.verify.sampling import pick

MICROSOFT = "com.microsoft"


@dataclass
class Trial:
    """The first operand is the model's input. Without `y`, onnxruntime gives the output."""

    op: str
    operands: list[Array | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    opset: int = 20
    y: Array | None = None

    def write(self, folder: Path) -> None:
        names = ["" if a is None else f"x{i}" for i, a in enumerate(self.operands)]
        given = {n: a for n, a in zip(names, self.operands, strict=True) if a is not None}
        inputs = {"x0": given.pop("x0")}
        node = helper.make_node(self.op, names, ["y"], **self.attributes)
        untyped = helper.make_empty_tensor_value_info("y")
        model = build_model([node], inputs, given, [untyped], self.opset)
        y = run_onnxruntime(model, inputs, optimise=False)["y"] if self.y is None else self.y
        store_case(folder, model, inputs, {"y": y})


def normal(rng: Generator, *shape: int) -> Array:
    return rng.normal(rng.choice([0, 2]), 1, shape).astype(np.float32)


def sizes(rng: Generator, count: int, most: int = 6) -> list[int]:
    return rng.integers(1, most + 1, count).tolist()


def fused(op: str, operands: list[Array | None], **attributes: Any) -> Trial:
    return Trial(op, operands, {"domain": MICROSOFT, **attributes})


def resize_in_pytorch(rng: Generator) -> Trial:
    """With the attributes that its exporters write."""
    x = normal(rng, 1, 1, *(n + 9 for n in sizes(rng, 2, 50)))
    scales = [pick(rng, [0.1, 0.3, 0.7, 1 / 3, 2 / 3, 1.01, 1.1, 1.3, 1.7, 2.3]) for _ in range(2)]
    mode = pick(rng, ["nearest", "linear", "cubic"])
    placing = "asymmetric" if mode == "nearest" else pick(rng, ["half_pixel", "pytorch_half_pixel"])
    name = mode if mode == "nearest" else f"bi{mode}"
    y = F.interpolate(torch.from_numpy(x), scale_factor=scales, mode=name).numpy()
    attributes = {"mode": mode, "coordinate_transformation_mode": placing, "nearest_mode": "floor"}
    return Trial("Resize", [x, None, np.array([1, 1, *scales], np.float32)], attributes, y=y)


def resize_antialiased(rng: Generator) -> Trial:
    x = normal(rng, 1, 1, *(n + 3 for n in sizes(rng, 2, 30)))
    attributes = {
        "mode": pick(rng, ["linear", "cubic", "cubic"]),
        "coordinate_transformation_mode": pick(rng, ["half_pixel", "asymmetric", "align_corners"]),
        "exclude_outside": pick(rng, [0, 1]),
        "antialias": 1,
    }
    return Trial("Resize", [x, None, None, np.array([1, 1, *sizes(rng, 2, 40)])], attributes)


def fourier(rng: Generator) -> Trial:
    length, parts = pick(rng, [8, 20, 64, 97, 400, 1024, 1200]), pick(rng, [1, 2])
    inverse = pick(rng, [0, 1])
    attributes = {"inverse": inverse, "onesided": int(parts == 1 and not inverse)}
    return Trial("DFT", [normal(rng, 3, length, parts)], attributes)


def short_time(rng: Generator) -> Trial:
    length = pick(rng, [16, 20, 400, 512])
    window = np.hanning(length).astype(np.float32)
    return Trial("STFT", [normal(rng, 2, 3 * length, 1), np.array(length // 4), window])


def attention(rng: Generator) -> Trial:
    batch, heads, sharing, queries, keys, size = sizes(rng, 3, 2) + sizes(rng, 3, 40)
    q = normal(rng, batch, heads * sharing, queries, size)
    k, v = normal(rng, batch, heads, keys, size), normal(rng, batch, heads, keys, size)
    mask = pick(rng, [None, normal(rng, queries, keys)])
    attributes = {"is_causal": pick(rng, [0, 1]), "softcap": pick(rng, [0.0, 0.0, 3.0])}
    return Trial("Attention", [q, k, v, mask], attributes, opset=23)


def rotary(rng: Generator) -> Trial:
    batch, heads, length, pairs = sizes(rng, 4)
    tables = [normal(rng, 9, pairs), normal(rng, 9, pairs), rng.integers(9, size=(batch, length))]
    x = normal(rng, batch, heads, length, 2 * pairs)
    return Trial("RotaryEmbedding", [x, *tables], {"interleaved": pick(rng, [0, 1])}, opset=23)


def einsum(rng: Generator) -> Trial:
    equation = pick(
        rng, ["bqc,bchw->bqhw", "ab,bc,cd->da", "bii->bi", "abc,abc->b", "ij,kj", "a,b"]
    )
    size = dict(zip("abcdhijkqw", sizes(rng, 10), strict=True))
    terms = equation.partition("->")[0].split(",")
    operands: list[Array | None] = [normal(rng, *(size[c] for c in term)) for term in terms]
    return Trial("Einsum", operands, {"equation": equation})


def boxes(rng: Generator, count: int) -> Array:
    corners = rng.uniform(-2, 30, (count, 2))
    return np.hstack([corners, corners + rng.uniform(0, 20, (count, 2))]).astype(np.float32)


def suppression(rng: Generator) -> Trial:
    limits = [np.array([20]), np.array([0.3], np.float32), np.array([0.1], np.float32)]
    operands = [boxes(rng, 120).reshape(2, 60, 4), normal(rng, 2, 3, 60), *limits]
    return Trial("NonMaxSuppression", [*operands], {"center_point_box": pick(rng, [0, 1])})


def alignment(rng: Generator) -> Trial:
    height, width = sizes(rng, 2)
    attributes: dict[str, Any] = {"output_height": height, "output_width": width}
    attributes |= {"sampling_ratio": pick(rng, [0, 2]), "spatial_scale": pick(rng, [0.25, 0.7])}
    operands = [normal(rng, 2, 3, 14, 20), boxes(rng, 5), rng.integers(2, size=5)]
    mode = {"mode": pick(rng, ["avg", "avg", "max"])}
    return Trial("RoiAlign", [*operands], attributes | mode, pick(rng, [10, 16]))


def columns(rng: Generator) -> Trial:
    kernel, strides, dilations, out = (np.array(sizes(rng, 2, 3)) for _ in range(4))
    image = (out - 1) * strides + (kernel - 1) * dilations + 1
    x = normal(rng, 2, 2 * kernel.prod(), out.prod())
    attributes = {"strides": strides.tolist(), "dilations": dilations.tolist()}
    return Trial("Col2Im", [x, image, kernel], attributes)


def affine_grid(rng: Generator) -> Trial:
    rank = pick(rng, [2, 3])
    size = np.array([2, 1, *(n + 1 for n in sizes(rng, rank, 20))])
    theta = normal(rng, 2, rank, rank + 1)
    return Trial("AffineGrid", [theta, size], {"align_corners": pick(rng, [0, 1])})


def transposed_product(rng: Generator) -> Trial:
    flags = {name: pick(rng, [0, 1]) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    operands: list[Array | None] = [normal(rng, 3, 3, 3, 3) for _ in range(2)]
    return fused("FusedMatMul", operands, alpha=0.3, **flags)


def skip_norm(rng: Generator) -> Trial:
    size = pick(rng, [8, 96, 768])
    vectors = [normal(rng, size) for _ in range(pick(rng, [1, 2, 3]))]
    return fused("SkipLayerNormalization", [*normal(rng, 2, 2, 3, size), *vectors], epsilon=1e-5)


def packed_product(rng: Generator) -> Trial:
    weights, zeros = rng.integers(256, size=(5, 3, 8)), rng.integers(256, size=10)
    operands = [normal(rng, 3, 40), weights.astype(np.uint8), normal(rng, 15)]
    last = pick(rng, [None, zeros.astype(np.uint8)])
    return fused("MatMulNBits", [*operands, last], K=40, N=5, bits=4, block_size=16)


def dynamic_product(rng: Generator) -> Trial:
    weights, zero = rng.integers(256, size=(30, 5)).astype(np.uint8), np.array(120, np.uint8)
    scale = np.array(0.01, np.float32)
    return fused(
        "DynamicQuantizeMatMul", [normal(rng, 4, 30), weights, scale, zero, normal(rng, 5)]
    )


def channels_last(rng: Generator) -> Trial:
    x, w = (rng.integers(256, size=s).astype(np.uint8) for s in ((1, 6, 7, 3), (4, 3, 3, 2)))
    step, zero = np.array(0.02, np.float32), np.array(128, np.uint8)
    return pick(
        rng,
        [
            fused("QLinearConv", [x, step, zero, w, step, zero, step * 9, zero], channels_last=1),
            fused("QLinearGlobalAveragePool", [x, step, zero, step, zero], channels_last=1),
            fused("NhwcMaxPool", [x], kernel_shape=[2, 3]),
        ],
    )


DRAWS: list[Callable[[Generator], Trial]] = [
    *(resize_in_pytorch, resize_antialiased, fourier, short_time, attention, rotary, einsum),
    *(suppression, alignment, columns, affine_grid, transposed_product, skip_norm),
    *(packed_product, dynamic_product, channels_last),
]


def main() -> int:
    args = argument_parser(__doc__, count=100).parse_args()
    rng, tally, trials = np.random.default_rng(args.seed), Tally(), {}
    with workspace(args.keep) as root:
        for draw in DRAWS:
            for number in range(args.count):
                trial = trials[f"{draw.__name__}.{number}"] = draw(rng)
                trial.write(root / f"{draw.__name__}.{number}")
        for name, case in check_by_folder(args.convcheck, root, "--all").items():
            shapes = [a if a is None or a.size < 5 else a.shape for a in trials[name].operands]
            said = f"{name} {shapes} {trials[name].attributes}: {summarise(case)}"
            tally.record(name.partition(".")[0], case["verdict"] == "pass", said)
    return 0 if tally.report("passed") else 1


if __name__ == "__main__":
    sys.exit(main())
