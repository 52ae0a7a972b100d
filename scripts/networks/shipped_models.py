"""Trained models as their makers ship them, with real inputs and onnxruntime's outputs."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from functools import partial
from importlib.metadata import files
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from scripts.networks.case_folder import DATA_SET, MODEL, Tensors, run_onnxruntime, write_data_set
from scripts.networks.real_inputs import pixels, speech

PHONEMES = [1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]


def store(source: Path, inputs: Tensors, folder: Path) -> None:
    shutil.copyfile(source, folder / MODEL)
    write_data_set(folder, inputs, run_onnxruntime(folder / MODEL, inputs))


def packaged(package: str, pattern: str) -> Path:
    return next(Path(str(f.locate())) for f in files(package) or () if f.match(pattern))


def rapidocr(pattern: str, shape: tuple[int, ...], folder: Path) -> None:
    store(packaged("rapidocr", pattern), {"x": (pixels(shape) / 127.5 - 1).numpy()}, folder)


def silero(name: str, folder: Path) -> None:
    inputs = {"input": speech((1, 1, 8576))[0, :, 8000:].numpy()}
    inputs["state"] = np.zeros((2, 1, 128), np.float32)
    inputs["sr"] = np.array(16000)
    store(packaged("silero-vad", name), inputs, folder)


def silero_sequence(folder: Path) -> None:
    state = np.zeros((1, 1, 128), np.float32)
    inputs = {"input": speech((16, 576)).numpy(), "h": state, "c": state}
    store(packaged("silero-vad", "silero_vad_16k_sequence.onnx"), inputs, folder)


def piper(noise: float, folder: Path) -> None:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    inputs = {
        "input": np.array([PHONEMES]),
        "input_lengths": np.array([len(PHONEMES)]),
        "scales": np.array([noise, 1, noise], np.float32),
    }
    store(Path(hf_hub_download("rhasspy/piper-voices", voice)), inputs, folder)


def store_trace(names: list[str], inputs: Tensors, folder: Path) -> None:
    """Stores those tensors and the outputs, all from one run."""
    model, exposing = onnx.load(folder / MODEL), folder / "exposing.onnx"
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(model, exposing)
    outputs = run_onnxruntime(exposing, inputs)
    exposing.unlink()
    np.savez(folder / DATA_SET / "trace.npz", *[outputs.pop(name) for name in names])
    write_data_set(folder, inputs, outputs)


def kokoro(traced: bool, folder: Path) -> None:
    inputs = {
        "input_ids": np.array([[0, 50, 83, 54, 0]]),
        "style": np.random.default_rng(0).normal(0, 0.15, (1, 256)).astype(np.float32),
        "speed": np.array([1.5], np.float32),
    }
    model = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    store(Path(model), inputs, folder)
    if traced:  # before and after the phases of the spectrum
        ends = ("STFT", "Where_1")
        store_trace([f"/decoder/decoder/generator/{end}_output_0" for end in ends], inputs, folder)


SHIPPED: dict[str, Callable[[Path], None]] = {
    "rapidocr_detector.shipped": partial(rapidocr, "*det*.onnx", (1, 3, 96, 160)),
    "rapidocr_classifier.shipped": partial(rapidocr, "*cls*.onnx", (1, 3, 48, 192)),
    "rapidocr_recogniser.shipped": partial(rapidocr, "*rec*.onnx", (1, 3, 48, 96)),
    "silero_vad.shipped": partial(silero, "silero_vad.onnx"),
    "silero_vad_sequence.shipped": silero_sequence,
    "silero_vad_op15.shipped": partial(silero, "silero_vad_16k_op15.onnx"),
    "piper.shipped": partial(piper, 0.667),
    "piper_without_noise.shipped": partial(piper, 0),
    "kokoro.shipped": partial(kokoro, False),
    "kokoro_with_trace.shipped": partial(kokoro, True),
}
