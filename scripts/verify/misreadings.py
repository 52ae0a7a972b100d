"""Every cause as a wrong way to compute a node, written apart from convcheck's own table.

A cause takes a reading and yields its variants, or nothing where it does not apply.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from scripts.networks.case_folder import Array
from scripts.verify.node import (
    Node,
    Pads,
    evaluate_with_pads,
    output_sizes,
    pad_signed,
    per_channel,
    resolve_pads,
    same_total,
    split_total,
    unpadded,
)


@dataclass(frozen=True, eq=False)
class Reading:
    """A node as someone computes it."""

    node: Node
    forced_pads: Pads | None = None
    border: str = "constant"
    winning_tap: str | None = None  # "first" or "last" overwrites where windows overlap
    finish: tuple[Callable[[Array], Array], ...] = ()

    @property
    def pads(self) -> Pads:
        return self.forced_pads or resolve_pads(self.node)

    @property
    def sizes(self) -> Array:
        return output_sizes(self.node, self.pads)

    def operands(self, **changes: Array | None) -> Reading:
        node = self.node
        values = {"x": node.x, "w": node.w, "b": node.b, **changes}
        return replace(self, node=replace(node, **values))  # type: ignore[arg-type]

    def attributes(self, **changes: object) -> Reading:
        return replace(self, node=self.node.with_attributes(**changes))

    def padded(self, begin: Array, end: Array) -> Reading:
        return replace(self, forced_pads=Pads(begin, end))

    def then(self, step: Callable[[Array], Array]) -> Reading:
        return replace(self, finish=(*self.finish, step))

    def output(self) -> Array:
        if self.winning_tap:
            y = overwrite_taps(self)
        else:
            y = evaluate_with_pads(self.node, self.pads, self.border)
        for step in self.finish:
            y = step(y)
        return y


Variants = Iterator[Reading]
Cause = Callable[[Reading], Variants]


def overwrite_taps(reading: Reading) -> Array:
    node, pads = reading.node, reading.pads
    y = np.zeros((len(node.x), node.maps, *node.natural_sizes))
    taps = list(np.ndindex(node.w.shape[2:]))
    for tap in taps if reading.winning_tap == "last" else reversed(taps):
        weights = node.w[(slice(None), slice(None), *(slice(j, j + 1) for j in tap))]
        starts = np.array(tap) * node.dilations
        places = map(slice, starts, starts + node.sizes * node.strides, node.strides)
        single_tap = replace(node, w=weights).with_attributes(strides=None)
        y[(slice(None), slice(None), *places)] = unpadded(single_tap)
    y = pad_signed(y, -pads.begin, -pads.end)
    return y if node.b is None else y + per_channel(node, node.b)


# ----------------------------------------------------------------------- layout


def relaid(values: Array, order: tuple[int, ...]) -> Iterator[Array]:
    """The bytes read as if their axes were in `order`, and the inverse: written in that order."""
    yield values.reshape([values.shape[axis] for axis in order]).transpose(np.argsort(order))
    yield values.transpose(order).reshape(values.shape)


def by_group(values: Array, axis: int, group: int) -> Array:
    """Splits an axis into the group and the channel within it."""
    return values.reshape(*values.shape[:axis], group, -1, *values.shape[axis + 1 :])


def kernel_flipped(r: Reading) -> Variants:
    spatial = range(2, r.node.w.ndim)
    for count in range(r.node.rank, 0, -1):
        for axes in combinations(spatial, count):
            yield r.operands(w=np.flip(r.node.w, axes))


def kernel_transposed(r: Reading) -> Variants:
    if r.node.rank > 1:
        yield r.operands(w=r.node.w.swapaxes(-1, -2))


def weights_in_out_swapped(r: Reading) -> Variants:
    grouped = by_group(r.node.w, 0, r.node.group)
    for w in relaid(grouped, (0, 2, 1, *range(3, grouped.ndim))):
        yield r.operands(w=w.reshape(r.node.w.shape))


def weights_channels_last(r: Reading) -> Variants:
    spatial = range(2, r.node.w.ndim)
    for order in ((*spatial, 1, 0), (0, *spatial, 1)):
        yield from (r.operands(w=w) for w in relaid(r.node.w, order))


def input_channels_last(r: Reading) -> Variants:
    yield from (r.operands(x=x) for x in relaid(r.node.x, (0, *range(2, r.node.x.ndim), 1)))


def output_channels_last(r: Reading) -> Variants:
    yield r.then(lambda y: np.moveaxis(y, 1, -1).reshape(y.shape))
    yield r.then(lambda y: np.moveaxis(y, 1, -1))


def input_channels_reversed(r: Reading) -> Variants:
    yield r.operands(x=r.node.x[:, ::-1])


def groups_interleaved(r: Reading) -> Variants:
    node = r.node
    inputs = np.argsort(np.arange(node.x.shape[1]) % node.group, kind="stable")
    outputs = np.argsort(np.arange(node.maps) % node.group, kind="stable")
    yield r.operands(x=node.x[:, inputs])
    dealt = r.then(lambda y: y[:, np.argsort(outputs)])
    yield dealt
    own_bias = dealt if node.b is None else dealt.operands(b=node.b[outputs])
    yield own_bias
    if not node.transposed:  # each output channel keeps its filter too, and changes its inputs
        yield own_bias.operands(w=node.w[outputs])


def group_offset_lost(r: Reading) -> Variants:
    x, w, group = r.node.x, r.node.w, r.node.group
    yield r.operands(x=np.concatenate([by_group(x, 1, group)[:, 0]] * group, axis=1))
    yield r.operands(w=np.concatenate([by_group(w, 0, group)[0]] * group))


# ------------------------------------------------------------------- attributes


def axes_mixed_up(r: Reading) -> Variants:
    for name in ("strides", "dilations", "pads", "output_padding"):
        if name in r.node.attributes:
            rows = np.reshape(r.node.attributes[name], (-1, r.node.rank))
            yield r.attributes(**{name: rows[:, ::-1].ravel()})
            yield r.attributes(**{name: rows[:, 0].repeat(r.node.rank)})


def stride_ignored(r: Reading) -> Variants:
    yield r.attributes(strides=None)


def dilation_ignored(r: Reading) -> Variants:
    dense = r.attributes(dilations=None)
    yield dense
    yield dense.padded(r.pads.begin, r.pads.end - (r.node.spans - dense.node.spans))


def stride_dilation_swapped(r: Reading) -> Variants:
    yield r.attributes(strides=r.node.dilations, dilations=r.node.strides)


def pads_order(r: Reading) -> Variants:
    if "pads" in r.node.attributes:
        pairs = np.reshape(r.node.attributes["pads"], (-1, 2))
        ends = np.reshape(r.node.attributes["pads"], (2, -1))
        for step in (1, -1):
            yield r.attributes(pads=pairs[::step].T.ravel())
            yield r.attributes(pads=ends.T[::step].ravel())


def auto_pad_ignored(r: Reading) -> Variants:
    if r.node.same:
        yield r.attributes(auto_pad=None)


def output_padding_ignored(r: Reading) -> Variants:
    yield r.attributes(output_padding=None)


def output_padding_scaled(r: Reading) -> Variants:
    if "output_padding" in r.node.attributes:
        yield r.attributes(output_padding=r.node.output_padding * r.node.strides)


def output_shape_ignored(r: Reading) -> Variants:
    yield r.attributes(output_shape=None)


# ---------------------------------------------------------------------- padding


def size_is_same(node: Node) -> bool:
    return node.same and "output_shape" not in node.attributes


def pads_are_given(node: Node) -> bool:
    return "pads" in node.attributes and "output_shape" not in node.attributes


def with_total(r: Reading, total: Array) -> Reading:
    return replace(r, forced_pads=split_total(r.node, total))


def pads_symmetrised(r: Reading) -> Variants:
    begin, end = r.pads.begin, r.pads.end
    if all(end >= 0):
        yield from (r.padded(pad, pad) for pad in (begin, end, np.maximum(begin, end)))


def pads_ends_swapped(r: Reading) -> Variants:
    if pads_are_given(r.node):
        yield r.padded(r.pads.end, r.pads.begin)


def pads_ignored(r: Reading) -> Variants:
    if pads_are_given(r.node):
        yield r.padded(0 * r.pads.begin, 0 * r.pads.end)


def pads_shifted(r: Reading) -> Variants:
    for shift in product(*(range(-span, span + 1) for span in r.node.spans)):
        yield r.padded(r.pads.begin + shift, r.pads.end - shift)


def pad_mode(r: Reading) -> Variants:
    if not r.node.transposed and all(np.maximum(r.pads.begin, r.pads.end) < r.node.sizes):
        yield from (replace(r, border=mode) for mode in ("reflect", "edge", "wrap"))


def size_rounded_up(r: Reading) -> Variants:
    if not r.node.transposed and not r.node.same:
        yield r.padded(r.pads.begin, r.pads.end + r.node.strides - 1)


def odd_pad_side(r: Reading) -> Variants:
    if (r.node.same or "output_shape" in r.node.attributes) and all(r.pads.end >= 0):
        yield r.padded(r.pads.end, r.pads.begin)


def same_ignores_dilation(r: Reading) -> Variants:
    if size_is_same(r.node):
        yield replace(r, forced_pads=resolve_pads(r.node.with_attributes(dilations=None)))


def same_ignores_stride(r: Reading) -> Variants:
    if size_is_same(r.node):
        yield with_total(r, same_total(r.node.with_attributes(strides=None)))


def same_shrinks(r: Reading) -> Variants:
    if size_is_same(r.node) and r.node.transposed:
        yield with_total(r, np.maximum(same_total(r.node), 0))


def transpose_pads_added(r: Reading) -> Variants:
    if r.node.transposed and not r.node.same and "output_shape" not in r.node.attributes:
        yield r.padded(-r.pads.begin, -r.pads.end)
        yield r.padded(r.node.spans - 1 - r.pads.begin, r.node.spans - 1 - r.pads.end)


def output_padding_at_begin(r: Reading) -> Variants:
    yield r.padded(r.pads.begin - r.node.output_padding, r.pads.end + r.node.output_padding)


def output_padding_zeroed(r: Reading) -> Variants:
    node, added = r.node, r.node.output_padding
    if not any(added) or any(added >= r.sizes):
        return

    def clear(y: Array) -> Array:
        return pad_signed(pad_signed(y, 0 * added, -added), 0 * added, added)

    yield r.then(clear)
    if node.b is not None:
        bias = per_channel(node, node.b)
        yield r.then(lambda y: clear(y - bias) + bias)


def overlap_overwritten(r: Reading) -> Variants:
    if r.node.transposed:
        yield from (replace(r, winning_tap=tap) for tap in ("last", "first"))


# ------------------------------------------------------------------------- bias


def bias_dropped(r: Reading) -> Variants:
    yield r.operands(b=None)


def bias_repeated(r: Reading) -> Variants:
    if r.node.b is not None:
        for times in (2, r.node.x.shape[1] // r.node.group):
            yield r.operands(b=r.node.b * times)


def bias_misindexed(r: Reading) -> Variants:
    node = r.node
    if node.b is None:
        return
    yield r.operands(b=node.b[np.arange(node.maps) % (node.maps // node.group)])
    if len(node.x) <= node.maps:
        by_batch = per_channel(node, node.b[: len(node.x)])[:, None]
        yield r.operands(b=None).then(lambda y: y + by_batch)


def arbitrary(node: Node, phase: float) -> Array:
    """A value in [-1, 1] for each output channel, unrelated to the node's operands."""
    return per_channel(node, np.sin(phase + 2.3 * np.arange(node.maps)))


def bias_extra(r: Reading) -> Variants:
    yield r.then(lambda y: y + arbitrary(r.node, 1))


def channels_rescaled(r: Reading) -> Variants:
    yield r.then(lambda y: y * (1 + arbitrary(r.node, 2) / 2) + arbitrary(r.node, 1))


def by_id(*causes: Cause) -> dict[str, Cause]:
    return {cause.__name__.replace("_", "-"): cause for cause in causes}


# Two causes combine in this order: operands and attributes, then pads, then the output.
CAUSES = by_id(
    kernel_flipped,
    kernel_transposed,
    weights_in_out_swapped,
    weights_channels_last,
    input_channels_last,
    input_channels_reversed,
    group_offset_lost,
    bias_dropped,
    bias_repeated,
    axes_mixed_up,
    stride_ignored,
    stride_dilation_swapped,
    pads_order,
    auto_pad_ignored,
    output_padding_ignored,
    output_padding_scaled,
    output_shape_ignored,
    dilation_ignored,
    same_ignores_dilation,
    same_ignores_stride,
    same_shrinks,
    pads_symmetrised,
    pads_ends_swapped,
    pads_ignored,
    odd_pad_side,
    transpose_pads_added,
    output_padding_at_begin,
    size_rounded_up,
    pads_shifted,
    pad_mode,
    overlap_overwritten,
    output_padding_zeroed,
    bias_misindexed,
    groups_interleaved,
    bias_extra,
    channels_rescaled,
    output_channels_last,
)
FITTED = ("pads-shifted", "bias-extra", "channels-rescaled")


def variants(cause: str, reading: Reading) -> list[Reading]:
    """The variants of a cause that leave an output."""
    return [variant for variant in CAUSES[cause](reading) if all(variant.sizes > 0)]
