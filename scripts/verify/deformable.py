"""Hold DeformConv against torchvision: right outputs pass, and planted causes are named."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from onnx import helper
from torchvision.ops import deform_conv2d

from scripts.networks.case_folder import Array, store_case
from scripts.networks.graphs import build_model, declare
from scripts.verify.harness import (
    Tally,
    argument_parser,
    check_by_folder,
    explanations,
    summarise,
    workspace,
)

CAUSES = ("offsets-swapped", "kernel-flipped", "bias-dropped", "dilation-ignored", "stride-ignored")
OPSET = 19  # the first with DeformConv
TYPES = (np.float32, np.float32, np.float64, np.float16)


@dataclass(frozen=True)
class Deformable:
    x: Array
    w: Array
    offset: Array
    b: Array | None = None
    mask: Array | None = None
    attributes: dict[str, Any] = field(default_factory=dict)

    def output(self) -> Array:
        """torchvision pads both ends alike, so X is padded and cut to the offsets' size here."""
        x, w, offset, b, mask = (
            None if a is None else torch.from_numpy(a.copy()) for a in self.operands().values()
        )
        strides, dilations = (self.attributes.get(key, [1, 1]) for key in ("strides", "dilations"))
        top, left, _, _ = self.attributes.get("pads", [0] * 4)
        height, width = self.offset.shape[2:]
        reach = max(strides) * max(height, width) + max(dilations) * max(self.w.shape[2:])
        x = F.pad(x, (left, reach, top, reach))
        spans = (np.array(self.w.shape[2:]) - 1) * dilations + 1
        rows, columns = (np.add(self.x.shape[2:], (top, left)) + reach - spans) // strides + 1
        more = (0, columns - width, 0, rows - height)
        mask = None if mask is None else F.pad(mask, more)
        y = deform_conv2d(x, F.pad(offset, more), w, b, strides, 0, dilations, mask)
        return y[:, :, :height, :width].numpy()

    def operands(self) -> dict[str, Array | None]:
        return {"x": self.x, "w": self.w, "offset": self.offset, "b": self.b, "mask": self.mask}

    def mistaken(self, cause: str) -> Deformable:
        pairs = self.offset.reshape(len(self.x), -1, 2, *self.offset.shape[2:])
        changes: dict[str, dict[str, Any]] = {
            "offsets-swapped": {"offset": pairs[:, :, ::-1].reshape(self.offset.shape)},
            "kernel-flipped": {"w": self.w[:, :, ::-1, ::-1]},
            "kernel-transposed": {"w": self.w.swapaxes(2, 3)},
            "weights-in-out-swapped": {"w": self.w.swapaxes(0, 1)},
            "bias-dropped": {"b": None},
            "dilation-ignored": {"attributes": {**self.attributes, "dilations": [1, 1]}},
            "stride-ignored": {"attributes": {**self.attributes, "strides": [1, 1]}},
        }
        return replace(self, **changes[cause])

    def write(self, folder: Path, y: Array) -> None:
        given = {name: a for name, a in self.operands().items() if a is not None}
        names = [name if name in given else "" for name in self.operands()]
        node = helper.make_node("DeformConv", names, ["y"], **self.attributes)
        model = build_model([node], given, {}, [declare("y", y.dtype)], OPSET)
        store_case(folder, model, given, {"y": y})


def draw(rng: np.random.Generator) -> Deformable:
    batch, group, offset_group, maps = (int(n) for n in rng.integers(1, 4, 4))
    kernel, strides, dilations = rng.integers(1, 4, (3, 2))
    pads = rng.integers(0, 3, 4)
    size = (kernel - 1) * dilations + rng.integers(3, [12, 60])
    out = (size + pads[:2] + pads[2:] - (kernel - 1) * dilations - 1) // strides + 1
    dtype, taps = TYPES[rng.integers(len(TYPES))], offset_group * kernel.prod()

    def normal(*shape: int, spread: float = 1) -> Array:
        return rng.normal(0, spread, shape).astype(dtype)

    lists = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
    return Deformable(
        normal(batch, group * offset_group, *size),
        normal(group * maps, offset_group, *kernel),
        normal(batch, 2 * taps, *out, spread=2),
        normal(group * maps) if rng.random() < 0.7 else None,
        normal(batch, taps, *out) if rng.random() < 0.5 else None,
        {"group": group, "offset_group": offset_group, **lists},
    )


def main() -> int:
    args = argument_parser(__doc__, count=200).parse_args()
    rng, tally = np.random.default_rng(args.seed), Tally()
    with workspace(args.keep) as root:
        for number in range(args.count):
            node, cause = draw(rng), CAUSES[number % len(CAUSES)]
            right, wrong = node.output(), node.mistaken(cause).output()
            node.write(root / f"{number}.right", right)
            if not np.array_equal(right, wrong):
                node.write(root / f"{number}.{cause}", wrong)
        for name, case in check_by_folder(args.convcheck, root).items():
            kind = name.partition(".")[2]
            named = any(entry["causes"] == [kind] for entry in explanations(case))
            hit = case["verdict"] == "pass" if kind == "right" else named
            tally.record(kind, hit, f"{name}: {summarise(case)}")
    return 0 if tally.report("as expected") else 1


if __name__ == "__main__":
    sys.exit(main())
