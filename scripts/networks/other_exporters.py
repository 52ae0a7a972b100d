"""Networks from Keras through tf2onnx, and from Flax through jax2onnx, with their own outputs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from scripts.networks.calibration import sample
from scripts.networks.case_folder import Array, store_case


def channels_last(size: int, batch: int = 1) -> Array:
    return sample((batch, 3, size, size)).permute(0, 2, 3, 1).contiguous().numpy()


def store(model: onnx.ModelProto, x: Array, y: Any, folder: Path) -> None:
    graph = model.graph
    store_case(folder, model, {graph.input[0].name: x}, {graph.output[0].name: np.asarray(y)})


def keras_mobilenet(keras: Any) -> Any:
    return keras.applications.MobileNetV2((32, 32, 3), alpha=0.35, include_top=False, weights=None)


def keras_conv_lstm(keras: Any) -> Any:
    layers = keras.layers
    clip = [keras.Input((32, 32, 3)), layers.Reshape((4, 8, 32, 3))]
    return keras.Sequential([*clip, layers.ConvLSTM2D(4, 3, padding="same"), layers.Conv2D(2, 3)])


def keras_autoencoder(keras: Any) -> Any:
    layers = keras.layers
    down = layers.SeparableConv2D(8, 3, strides=2, padding="same", activation="gelu")
    up = [layers.Conv2DTranspose(4, 3, strides=2, padding="same"), layers.UpSampling2D()]
    return keras.Sequential([keras.Input((32, 32, 3)), down, layers.LayerNormalization(), *up])


def through_tf2onnx(build: Callable[[Any], Any], folder: Path) -> None:
    tf, tf2onnx = import_module("tensorflow"), import_module("tf2onnx")
    tf.keras.utils.set_random_seed(0)
    net, x = build(tf.keras), channels_last(32)
    for layer in net.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.momentum = 0.0
    net(channels_last(32, batch=16), training=True)
    signature = [tf.TensorSpec(x.shape, tf.float32, "input")]
    function = tf.function(lambda x: net(x, training=False), input_signature=signature)
    store(tf2onnx.convert.from_function(function, signature, opset=18)[0], x, net(x), folder)


def flax_block(nnx: Any, _: Any) -> Any:
    rngs = nnx.Rngs(0)
    down = nnx.Conv(3, 8, (3, 3), strides=2, rngs=rngs)
    norm = nnx.LayerNorm(8, rngs=rngs)
    depthwise = nnx.Conv(8, 8, (5, 3), feature_group_count=8, rngs=rngs)
    return lambda x: nnx.avg_pool(
        depthwise(nnx.gelu(norm(down(x)))), window_shape=(2, 2), strides=(2, 2)
    )


def flax_recurrence(nnx: Any, jax: Any) -> Any:
    conv = nnx.Conv(3, 3, (3, 3), rngs=nnx.Rngs(0))
    return lambda x: jax.lax.fori_loop(0, 3, lambda _, h: jax.numpy.tanh(conv(h)) + h, x)


def through_jax2onnx(build: Callable[[Any, Any], Any], folder: Path) -> None:
    function, x = build(import_module("flax.nnx"), import_module("jax")), channels_last(16)
    y = function(x)
    store(import_module("jax2onnx").to_onnx(function, [x.shape]), x, y, folder)


OTHER_EXPORTS: dict[str, Callable[[Path], None]] = {
    "mobilenet_v2.tf2onnx": partial(through_tf2onnx, keras_mobilenet),
    "conv_lstm.tf2onnx": partial(through_tf2onnx, keras_conv_lstm),
    "autoencoder.tf2onnx": partial(through_tf2onnx, keras_autoencoder),
    "block.jax2onnx": partial(through_jax2onnx, flax_block),
    "recurrence.jax2onnx": partial(through_jax2onnx, flax_recurrence),
}
