"""convcheck.h, for ctypes."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_ubyte, c_void_p
from pathlib import Path
from typing import Any

MAX_RANK = 12


class Error(Exception):
    """Bad input, or a limit."""

    __module__ = "convcheck"


class Tensor(ctypes.Structure):
    _fields_ = (("type", c_int), ("rank", c_int), ("shape", c_int64 * MAX_RANK), ("data", c_void_p))


class Array(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("name", c_char_p), ("strides", POINTER(c_int64)))


class Arrays(ctypes.Structure):
    _fields_ = (("count", c_size_t), ("items", POINTER(Array)), ("loose_names", c_bool))


class Model(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("bytes", c_char_p), ("size", c_size_t), ("conv", c_void_p))


class Origin(ctypes.Structure):
    _fields_ = (("module", c_char_p), ("multiplies", c_bool), ("reads", c_int64))


Progress = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_size_t, c_size_t)
Runtime = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t, POINTER(Arrays), c_void_p)


class Request(ctypes.Structure):
    _fields_ = (
        ("model", Model),
        ("inputs", Arrays),
        ("outputs", Arrays),
        ("trace", Arrays),
        ("origins", POINTER(Origin)),
        ("modules", POINTER(c_char_p)),
        ("options", POINTER(c_char_p)),
        ("cancel", POINTER(c_ubyte)),
        ("progress", Progress),
        ("user", c_void_p),
    )


def _load() -> ctypes.CDLL:
    """A CDLL releases the GIL during each call."""
    texts = ("verdict", "error", "text", "json", "html", "cause", "node", "module")
    signatures: dict[str, tuple[Any, ...]] = {
        "check": (c_void_p, POINTER(Request)),
        "diff": (c_void_p, POINTER(Request), POINTER(Model)),
        "run": (c_void_p, POINTER(Request)),
        "test": (c_void_p, POINTER(Request), Runtime),
        "cancel": (None, POINTER(c_ubyte)),
        "reply_output": (None, c_void_p, POINTER(Array)),
        "reply_refuse": (None, c_void_p, c_char_p),
        "reply_fail": (None, c_void_p, c_char_p),
        "result_passed": (c_bool, c_void_p),
        "result_outputs": (POINTER(Arrays), c_void_p),
        "result_free": (None, c_void_p),
        "version": (c_char_p,),
        **{f"result_{name}": (c_char_p, c_void_p) for name in texts},
    }
    loaded = ctypes.CDLL(str(Path(__file__).with_name("libconvcheck.so")))
    for name, (result, *arguments) in signatures.items():
        function = getattr(loaded, f"convcheck_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()


def encode(text: str) -> bytes:
    """Refuses what C would silently cut short."""
    if "\0" in text:
        raise Error(f"{text!r} holds a NUL character")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise Error(f"{text!r} is not valid Unicode") from error


def decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
