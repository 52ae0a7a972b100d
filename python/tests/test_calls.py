"""check, run, diff and test, on arrays."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

import convcheck

X = np.arange(1, 10, dtype=np.float32).reshape(1, 1, 3, 3)
W = np.array([[[[1, 2], [3, 4]]]], np.float32)
# 1*1 + 2*2 + 4*3 + 5*4 = 37; flipped, 1*4 + 2*3 + 4*2 + 5*1 = 23. A step right adds 10, down 30.
Y = np.array([[[[37, 47], [67, 77]]]], np.float32)
FLIPPED = Y - 14


@pytest.fixture
def model(conv_model: Any) -> Any:
    return conv_model(W)


def test_a_pass_is_true(model: Any) -> None:
    result = convcheck.check(model, X, Y)
    result.assert_passed()
    assert (result.verdict, result.cause, result.node) == ("pass", None, None)
    assert result.json["cases"][0]["coverage"] == {"convs": 1, "vouched": 1}


def test_a_failure_shows_its_cause_everywhere(model: Any) -> None:
    result = pickle.loads(pickle.dumps(convcheck.check(model, X, FLIPPED)))
    assert not result
    assert repr(result) == "<convcheck fail: kernel-flipped in conv>"
    assert "4 of 4 values differ" in str(result)
    assert "kernel-flipped" in result._repr_html_()
    with pytest.raises(AssertionError, match="cause: kernel-flipped in conv"):
        result.assert_passed()


def test_what_compared_nothing_is_false(model: Any, conv_model: Any) -> None:
    results = [
        convcheck.check(model),
        convcheck.check(model, X, require_outputs=True),
        convcheck.check(conv_model(W, strides=[0, 1]), X, Y),
    ]
    assert [result.verdict for result in results] == ["valid", "unchecked", "invalid"]
    assert not any(results)


def test_a_model_comes_in_any_form(model: Any, tmp_path: Path) -> None:
    path, data = tmp_path / "model.onnx", model.SerializeToString()
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    for form in (path, str(path), data, bytearray(data), memoryview(data)):
        assert convcheck.check(form, [X], {"y": FLIPPED}).cause == "kernel-flipped"
    with pytest.raises(convcheck.Error, match="give the model's path"):
        convcheck.check(path.read_bytes(), X, Y)
    assert convcheck.test(reference_runtime, path, inputs=X)


def test_a_folder_brings_its_data(model: Any, tmp_path: Path) -> None:
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "input_0.npy", X)
    np.save(tmp_path / "output_0.npy", FLIPPED)
    assert convcheck.check(tmp_path, report=tmp_path / "known.json").cause == "kernel-flipped"
    assert convcheck.check(tmp_path, baseline=tmp_path / "known.json").json["cases"][0]["known"]
    assert convcheck.check(tmp_path / "model.onnx", X, Y)


class OnlyDLPack:
    def __dlpack__(self, **options: Any) -> Any:
        return X.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return X.__dlpack_device__()


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        X[:, :, ::-1, ::-1].copy()[:, :, ::-1, ::-1],
        np.repeat(X, 2, axis=2)[:, :, ::2],
        X.astype(">f4"),
        X.astype(np.int64),
        [X.tolist()],
        OnlyDLPack(),
        torch.tensor(X, requires_grad=True),
        torch.tensor(X).bfloat16().mT.contiguous().mT,
    ],
)
def test_a_tensor_comes_in_any_form(model: Any, x: Any) -> None:
    (y,) = convcheck.run(model, x)
    assert y.dtype == np.float64
    assert y.tolist() == Y.tolist()


def test_a_dense_array_is_not_copied(conv_model: Any) -> None:
    data, x = conv_model(W).SerializeToString(), np.zeros((1, 1, 2048, 2048), np.float32)
    tracemalloc.start()
    result = convcheck.check(data, x, max_memory=x.nbytes // 4)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.verdict == "valid"
    assert peak < x.nbytes // 4


def test_options_are_the_commands(model: Any) -> None:
    assert not convcheck.check(model, X, Y * 1.001)
    assert convcheck.check(model, X, Y * 1.001, rtol=2e-3, threads=1, reference="plain")
    assert convcheck.check(model, X, FLIPPED, search_time=0).cause is None
    assert convcheck.run(model, random=1, shape={"x": (1, 1, 5, 4)})[0].shape == (1, 1, 4, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": b"\xff" * 9}, "no readable ONNX"),
        ({"model": b""}, "model: "),
        ({"model": "no such.onnx"}, "no such.onnx"),
        ({"model": "a\0b"}, "NUL"),
        ({"model": None}, "not NoneType"),
        ({"model": torch.nn.ReLU()}, "check_module takes a module"),
        ({"inputs": None}, "the input 'x' is missing"),
        ({"inputs": [X, X]}, r"inputs\[1\]: no input is left"),
        ({"inputs": {"z": X}}, "there is no input 'z'"),
        ({"inputs": X[0]}, "batch axis is missing"),
        ({"inputs": X * 1j}, "real numbers"),
        ({"inputs": object()}, "not object"),
        ({"inputs": [[[1], [1, 2]]]}, r"inputs\[0\]"),
        ({"inputs": np.zeros((1,) * 13)}, "13 axes"),
        ({"inputs": torch.ones(1, device="meta")}, "cannot be read"),
        ({"outputs": "y.npy"}, "numpy.load"),
        ({"rtoll": 1}, "no option 'rtoll'.*rtol"),
        ({"rtol": -1}, "at least 0"),
        ({"precision": "half"}, "must be one of"),
        ({"max_work": 1}, "limit"),
    ],
)
def test_bad_input_is_an_error(model: Any, arguments: dict[str, Any], message: str) -> None:
    with pytest.raises(convcheck.Error, match=message):
        convcheck.check(**{"model": model, "inputs": X, "outputs": Y, **arguments})


def test_diff_names_the_node(model: Any, conv_model: Any) -> None:
    assert convcheck.diff(model, model, X)
    result = convcheck.diff(model, conv_model(W[:, :, ::-1, ::-1]), shape=(1, 1, 6, 6))
    assert (result.verdict, result.cause, result.node) == ("fail", "kernel-flipped", "conv")


def reference_runtime(model: bytes, inputs: dict[str, Any]) -> Any:
    return ReferenceEvaluator(model).run(None, inputs)


def test_a_function_is_a_runtime(model: Any, tmp_path: Path) -> None:
    def flipping(data: bytes, inputs: dict[str, Any]) -> Any:
        assert threading.current_thread() is threading.main_thread()
        backwards = {name: x[..., ::-1, ::-1] for name, x in inputs.items()}
        return [y[..., ::-1, ::-1] for y in reference_runtime(data, backwards)]

    assert convcheck.test(reference_runtime, model, inputs=X)
    result = convcheck.test(flipping, model, inputs=X, keep=tmp_path)
    assert (result.verdict, result.cause) == ("fail", "kernel-flipped")
    assert convcheck.check(result.json["groups"][0]["kept"])


@pytest.mark.parametrize(
    ("answer", "verdict", "message"),
    [
        (NotImplementedError("no groups"), "unchecked", "refused it: no groups"),
        (KeyError("w"), "fail", "KeyError: 'w'"),
        (None, "fail", "0 instead of 1"),
        (["text"], "fail", "output 0"),
    ],
)
def test_whatever_a_runtime_does_is_an_answer(answer: Any, verdict: str, message: str) -> None:
    def runtime(_model: bytes, _inputs: dict[str, Any]) -> Any:
        if isinstance(answer, Exception):
            raise answer
        return answer

    result = convcheck.test(runtime, filter="attributes", shard="1/200")
    assert result.verdict == verdict
    assert message in result.json["cases"][0]["message"]


def test_an_interrupted_runtime_ends_the_suite() -> None:
    calls = []

    def runtime(model: bytes, _inputs: dict[str, Any]) -> Any:
        calls.append(model)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convcheck.test(runtime, filter="attributes")
    assert len(calls) == 1


def test_ctrl_c_ends_a_call_that_would_take_hours(conv_model: Any) -> None:
    """The timer is Python code too, so it fires only if the GIL is free."""
    slow = conv_model(np.ones((1, 1, 1500, 1500), np.float32))
    x = np.ones((1, 1, 4000, 4000), np.float32)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        convcheck.run(slow, x, max_work=1e15, threads=1)
    signal.signal(signal.SIGINT, previous)


def test_progress_is_reported(model: Any) -> None:
    seen = []
    convcheck.check(model, X, Y, progress=lambda activity, _done, _total: seen.append(activity))
    assert "evaluating" in seen


def test_importing_needs_only_numpy() -> None:
    code = "import convcheck, sys; assert not {'torch', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_finds_its_adapters_and_this_python(model: Any, tmp_path: Path) -> None:
    onnx.save(model, tmp_path / "model.onnx")
    command = [f"{sys.prefix}/bin/convcheck", "test", "--runtime", "onnx-reference"]
    subprocess.run([*command, tmp_path / "model.onnx", "--shape", "x=1x1x5x5"], check=True)
