"""Runs each claim of docs/operators.md about one framework. Needs only numpy and that framework.

The right answers come from two plain loops that restate ONNX's rules in two dimensions.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Claims = Iterator[tuple[str, bool]]
Pads = tuple[int, int, int, int]  # top, left, bottom, right

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 4, 6, 8)).astype(np.float32)
W = RANDOM.standard_normal((6, 4, 3, 2)).astype(np.float32)  # [M, C, k...]
WT = W.swapaxes(0, 1).copy()  # [C, M, k...]
PLANE, KERNEL = X[0, 0], W[0, 0]


def conv(x: Array, w: Array, stride: int = 1, pads: Pads = (0, 0, 0, 0)) -> Array:
    x = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
    return np.einsum("ncyxij,mcij->nmyx", windows[:, :, ::stride, ::stride], w)


def transposed(x: Array, w: Array, stride: int = 1, pads: Pads = (0, 0, 0, 0)) -> Array:
    """A negative end pad extends the output."""
    rows, columns = (stride * (n - 1) + k for n, k in zip(x.shape[2:], w.shape[2:], strict=True))
    y = np.zeros((len(x), w.shape[1], rows + stride, columns + stride))
    for i, j in np.ndindex(x.shape[2:]):
        window = y[:, :, i * stride :, j * stride :][:, :, : w.shape[2], : w.shape[3]]
        window += np.einsum("nc,cmij->nmij", x[:, :, i, j], w)
    return y[:, :, pads[0] : rows - pads[2], pads[1] : columns - pads[3]]


def grouped(operator: Callable[[Array, Array], Array], w: Array) -> Array:
    """Two groups; `w` has half the channels on its second axis."""
    parts = zip(np.split(X, 2, 1), np.split(w, 2), strict=True)
    return np.concatenate([operator(x, part) for x, part in parts], 1)


def equal(actual: Any, expected: Array) -> bool:
    return actual.shape == expected.shape and np.allclose(actual, expected, atol=1e-4)


def refuses(call: Callable[[], Any]) -> bool:
    try:
        call()
    except Exception:  # each framework has its own errors
        return True
    return False


def pytorch() -> Claims:
    import torch
    from torch.nn import functional as f

    x, w, wt = (torch.tensor(value) for value in (X, W, WT))
    yield "Conv: layouts, no flip", equal(f.conv2d(x, w), conv(X, W))
    yield "Conv: groups", equal(f.conv2d(x, w[:, :2], groups=2), grouped(conv, W[:, :2]))
    yield "padding is per axis", equal(f.conv2d(x, w, padding=(1, 2)), conv(X, W, 1, (1, 2, 1, 2)))
    yield "pad's order", equal(f.conv2d(f.pad(x, (2, 4, 1, 3)), w), conv(X, W, 1, (1, 2, 3, 4)))
    yield "same is SAME_UPPER", equal(f.conv2d(x, w, padding="same"), conv(X, W, 1, (1, 0, 1, 1)))
    yield "same refuses strides", refuses(lambda: f.conv2d(x, w, stride=2, padding="same"))
    y = f.conv_transpose2d(x, wt, stride=2, padding=1, output_padding=1)
    yield "ConvTranspose: layouts, crop", equal(y, transposed(X, WT, 2, (1, 1, 0, 0)))
    y = f.conv_transpose2d(x, wt[:, :3], groups=2)
    yield "ConvTranspose: groups", equal(y, grouped(transposed, WT[:, :3]))
    yield "ConvTranspose: no same", refuses(lambda: f.conv_transpose2d(x, wt, padding="same"))


def tensorflow() -> Claims:
    import tensorflow as tf

    def first(y: Any) -> Array:
        return np.moveaxis(y.numpy(), -1, 1)

    x, w, wt = np.moveaxis(X, 1, -1), W.transpose(2, 3, 1, 0), WT.transpose(2, 3, 1, 0)
    yield "Conv: layouts, no flip", equal(first(tf.nn.conv2d(x, w, 1, "VALID")), conv(X, W))
    y = tf.nn.conv2d(x, w[:, :, :2], 1, "VALID")
    yield "Conv: groups", equal(first(y), grouped(conv, W[:, :2]))
    y = tf.nn.conv2d(x, w, 1, [[0, 0], [1, 3], [2, 4], [0, 0]])
    yield "pads' order", equal(first(y), conv(X, W, 1, (1, 2, 3, 4)))
    y = tf.nn.conv2d(x, w, 2, "SAME")
    yield "SAME is SAME_UPPER", equal(first(y), conv(X, W, 2, (0, 0, 1, 0)))
    y = tf.nn.conv2d_transpose(x, wt, [1, 13, 16, 6], 2, "VALID")
    yield "ConvTranspose: layouts, VALID", equal(first(y), transposed(X, WT, 2))
    y = tf.nn.conv2d_transpose(x, wt, [1, 12, 16, 6], 2, "SAME")
    yield "ConvTranspose: SAME_UPPER", equal(first(y), transposed(X, WT, 2, (0, 0, 1, 0)))
    layer = tf.keras.layers.Conv2DTranspose
    yield "Keras: same", tuple(layer(1, (5, 2), 3, "same")(x).shape[1:3]) == (18, 24)
    yield "Keras: valid", tuple(layer(1, (5, 2), 3, "valid")(x).shape[1:3]) == (20, 24)


def jax() -> Claims:
    from jax import lax
    from jax import numpy as jnp

    def transpose(padding: Any, flip: bool = True) -> Any:
        numbers = ("NCHW", "OIHW" if flip else "IOHW", "NCHW")
        return lax.conv_transpose(X, WT, (2, 2), padding, None, numbers, transpose_kernel=flip)

    general = lax.conv_general_dilated
    yield "Conv: layouts, no flip", equal(general(X, W, (1, 1), "VALID"), conv(X, W))
    y = general(X, W[:, :2], (1, 1), "VALID", feature_group_count=2)
    yield "Conv: groups", equal(y, grouped(conv, W[:, :2]))
    yield "pads' order", equal(general(X, W, (1, 1), [(1, 3), (2, 4)]), conv(X, W, 1, (1, 2, 3, 4)))
    yield "SAME is SAME_UPPER", equal(general(X, W, (2, 2), "SAME"), conv(X, W, 2, (0, 0, 1, 0)))
    yield "SAME_LOWER", equal(general(X, W, (2, 2), "SAME_LOWER"), conv(X, W, 2, (1, 0, 0, 0)))
    yield "transpose_kernel=True", equal(transpose("VALID"), transposed(X, WT, 2))
    flipped = transposed(X, WT[:, :, ::-1, ::-1], 2)
    yield "the default flips", equal(transpose("VALID", flip=False), flipped)
    y = transpose([(1, 2), (1, 0)])
    yield "its padding is span-1-p", equal(y, transposed(X, WT, 2, (1, 0, 0, 1)))
    yield "ConvTranspose: SAME_UPPER", equal(transpose("SAME"), transposed(X, WT, 2, (0, 0, 1, 0)))
    y = lax.conv_transpose(np.ones((1, 4, 1)), np.ones((2, 1, 1)), (3,), "VALID")
    yield "channels-last by default; VALID is at least in*s", y.shape == (1, 12, 1)
    y = jnp.convolve(PLANE[0], KERNEL[0], "valid")
    yield "convolve flips", equal(y, conv(X[:, :1, :1], W[:1, :1, :1, ::-1])[0, 0, 0])


def scipy() -> Claims:
    from scipy import ndimage, signal

    def plane(kernel: Array, pads: Pads = (0, 0, 0, 0)) -> Array:
        return conv(PLANE[None, None], kernel[None, None], 1, pads)[0, 0]

    yield "correlate is Conv", equal(signal.correlate(PLANE, KERNEL, "valid"), plane(KERNEL))
    y = signal.convolve(PLANE, KERNEL, "valid")
    yield "convolve flips", equal(y, plane(KERNEL[::-1, ::-1]))
    y = transposed(PLANE[None, None], KERNEL[None, None])[0, 0]
    yield "full convolve is ConvTranspose", equal(signal.convolve(PLANE, KERNEL, "full"), y)
    yield (
        "its same crops as SAME_UPPER",
        equal(signal.convolve(PLANE, KERNEL, "same"), y[1:-1, :-1]),
    )
    lower, upper = plane(KERNEL, (1, 1, 1, 0)), plane(KERNEL, (1, 0, 1, 1))
    yield "same is SAME_LOWER", equal(signal.correlate(PLANE, KERNEL, "same"), lower)
    yield "correlate2d's is SAME_UPPER", equal(signal.correlate2d(PLANE, KERNEL, "same"), upper)
    yield "ndimage's is SAME_LOWER", equal(ndimage.correlate(PLANE, KERNEL, mode="constant"), lower)
    mirrored = conv(np.pad(PLANE, [(1, 1), (1, 0)], "symmetric")[None, None], W[:1, :1])[0, 0]
    yield "ndimage mirrors by default", equal(ndimage.correlate(PLANE, KERNEL), mirrored)


def main() -> int:
    frameworks = {claims.__name__: claims for claims in (pytorch, tensorflow, jax, scipy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=frameworks)
    results = list(frameworks[parser.parse_args().framework]())
    for claim, holds in results:
        print(f"{'holds' if holds else 'FAILS'}  {claim}")
    return 0 if all(holds for _, holds in results) else 1


if __name__ == "__main__":
    sys.exit(main())
