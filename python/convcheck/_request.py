"""Models and options, as the library takes them."""

import ctypes
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ._library import Error, Model, encode


def lend_model(model: Any, name: str = "model") -> Model:
    if isinstance(model, str | os.PathLike):
        return Model(encode(os.fsdecode(model)))
    if isinstance(model, bytearray | memoryview):
        model = bytes(model)
    elif not isinstance(model, bytes):
        model = serialize(model)
    return Model(encode(name), model, len(model))


def serialize(model: Any) -> bytes:
    proto = getattr(model, "model_proto", model)
    if type(proto).__name__ != "ModelProto":
        hint = "; check_module takes a module" if hasattr(model, "named_modules") else ""
        raise Error(
            "a model is a path, bytes, an onnx.ModelProto or a torch.onnx.ONNXProgram, "
            f"not {type(model).__name__}{hint}"
        )
    try:
        return bytes(proto.SerializeToString())
    except Exception as error:  # its class depends on the version of protobuf
        raise Error(
            f"the model cannot be serialized ({error}); above 2 GiB, save it with external data, "
            "and give its path"
        ) from error


def _shape_text(shape: Any) -> str:
    return "x".join(map(str, shape)) if isinstance(shape, list | tuple) else str(shape)


def _words(name: str, value: Any) -> Iterator[str]:
    if value is True:
        yield name
    elif isinstance(value, Mapping):
        yield from (f"{name}={key}={_shape_text(shape)}" for key, shape in value.items())
    elif name == "shape" and isinstance(value, list | tuple) and int in map(type, value):
        yield f"{name}={_shape_text(value)}"
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _words(name, item)
    elif value is not None and value is not False:
        yield f"{name}={os.fsdecode(value) if isinstance(value, os.PathLike) else value}"


def lend_words(words: list[str]) -> Any:
    return (ctypes.c_char_p * (len(words) + 1))(*map(encode, words))


def lend_options(options: Mapping[str, Any]) -> Any:
    """True is a flag, a list repeats an option, and None or False leaves it out."""
    return lend_words(
        [word for name, value in options.items() for word in _words(name.replace("_", "-"), value)]
    )
