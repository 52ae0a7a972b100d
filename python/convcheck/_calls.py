"""check, diff, run and test."""

import ctypes
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from ._arrays import lend, lend_all, name_each, view
from ._call import Call, Handle
from ._library import Arrays, Error, Model, Progress, Request, Runtime, decode, library
from ._request import lend_model, lend_options
from ._result import Result

RuntimeFunction = Callable[[bytes, dict[str, NDArray[Any]]], Sequence[Any]]


def prepare(model: Model, options: Mapping[str, Any], **lent: Any) -> Call:
    options = dict(options)
    progress = options.pop("progress", None)
    request = Request(model, options=lend_options(options), **lent)
    request.lent = lent
    call = Call(request)
    if progress is not None:
        if not callable(progress):
            raise Error("the option progress must be a function of activity, done and total")
        request.progress = Progress(
            call.callback(lambda _, activity, done, total: progress(decode(activity), done, total))
        )
    return call


def _prepare(model: Model, options: Mapping[str, Any], **tensors: Any) -> Call:
    lent = {what: lend_all(what, name_each(given)) for what, given in tensors.items()}
    return prepare(model, options, **lent)


def check(
    model: Any, inputs: Any = None, outputs: Any = None, *, trace: Any = None, **options: Any
) -> Result:
    """Evaluates the model on `inputs`, compares with `outputs`, and explains a mismatch.

    A model is a path, bytes, an onnx.ModelProto or a torch.onnx.ONNXProgram. Tensors are one
    array, a list in the graph's order, or a dictionary by the graph's names. `trace` holds inner
    tensors of the run that gave `outputs`, under any names, or is the path of such a dump.
    A path without tensors may be anything that the command takes, such as a folder of cases.
    """
    if isinstance(trace, str | os.PathLike):
        options["trace"], trace = trace, None
    options["html"] = True
    call = _prepare(lend_model(model), options, inputs=inputs, outputs=outputs, trace=trace)
    return Result(call.perform(library.convcheck_check))


def diff(a: Any, b: Any, inputs: Any = None, **options: Any) -> Result:
    """Holds the model `b` against the values of `a`. Without data, the inputs are seeded."""
    call = _prepare(lend_model(a, "a"), options | {"html": True}, inputs=inputs)
    return Result(call.perform(library.convcheck_diff, lend_model(b, "b")))


def run(model: Any, inputs: Any = None, **options: Any) -> list[NDArray[Any]]:
    """The reference's outputs, in the graph's order. Floats are unrounded float64."""
    handle: Handle = _prepare(lend_model(model), options, inputs=inputs).perform(
        library.convcheck_run
    )
    outputs = library.convcheck_result_outputs(handle.address).contents
    return [view(output, handle) for output in outputs.items[: outputs.count]]


def _answer(runtime: RuntimeFunction, model: bytes, inputs: Arrays, reply: int) -> None:
    feeds = {decode(array.name): view(array).copy() for array in inputs.items[: inputs.count]}
    try:
        for position, (_, output) in enumerate(name_each(runtime(model, feeds))):
            library.convcheck_reply_output(reply, lend(f"output {position}", None, output))
    except NotImplementedError as error:
        library.convcheck_reply_refuse(reply, str(error).encode(errors="replace"))
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        library.convcheck_reply_fail(reply, message.encode(errors="replace"))


def test(runtime: RuntimeFunction, model: Any = None, **options: Any) -> Result:
    """Puts the conformance suite to a runtime or, with a model, its convs and the whole of it.

    `runtime(model, inputs)` takes an ONNX file's bytes and arrays by name, and gives the outputs
    in the graph's order. NotImplementedError refuses the model; any other exception fails it.
    """
    if not callable(runtime):
        raise Error(f"a runtime is a function of a model and its inputs, not {runtime!r}")
    inputs = options.pop("inputs", None)
    options = {"name": getattr(runtime, "__name__", None), **options, "html": True}
    call = _prepare(Model() if model is None else lend_model(model), options, inputs=inputs)

    def answer(_: None, data: int, size: int, arrays: Any, reply: int) -> None:
        _answer(runtime, ctypes.string_at(data, size), arrays.contents, reply)

    return Result(call.perform(library.convcheck_test, Runtime(call.callback(answer))))


test.__test__ = False  # type: ignore[attr-defined]  # or pytest collects it where it is imported
