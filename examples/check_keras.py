"""Holds a Keras model's export against the model, layer by layer."""

import tempfile
from pathlib import Path

import keras
import numpy as np

import convcheck

image = keras.Input((32, 32, 3))
y = keras.layers.Conv2D(8, 3, strides=2, padding="same", activation="relu", name="down")(image)
y = keras.layers.DepthwiseConv2D(3, padding="same", activation="relu", name="mix")(y)
y = keras.layers.Conv2DTranspose(3, 3, strides=2, padding="same", name="up")(y)
model = keras.Model(image, y)

x = np.random.default_rng(0).normal(size=(1, 32, 32, 3)).astype(np.float32)
layers = keras.Model(model.input, {layer.name: layer.output for layer in model.layers[1:]})
outputs, trace = model(x), layers(x)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.onnx")
    model.export(str(path), format="onnx")
    result = convcheck.check(path, x, outputs, trace=trace)
print(result)
result.assert_passed()
