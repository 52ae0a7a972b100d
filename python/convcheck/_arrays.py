"""Between any framework's tensors and the library's arrays."""

import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import MAX_RANK, Array, Arrays, Error, encode

# Numbered as in ONNX, and keyed as in numpy's array interface.
CODES = {"f4": 1, "u1": 2, "i1": 3, "u2": 4, "i2": 5, "i4": 6, "i8": 7, "b1": 9, "f2": 10}
CODES |= {"f8": 11, "u4": 12, "u8": 13}
BFLOAT16 = 16
TYPES = {code: name for name, code in CODES.items()}

Named = Sequence[tuple[str | None, Any]]


def _to_numpy(value: Any) -> tuple[NDArray[Any], int | None]:
    """A view where there can be one, and its type's number."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:  # numpy has only its bits
            return value.detach().view(torch.int16).numpy(force=True), BFLOAT16
        value = value.numpy(force=True)
    elif hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        value = np.from_dlpack(value)
    array = np.asarray(value)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    code = CODES.get(f"{array.dtype.kind}{array.itemsize}")
    return array, BFLOAT16 if code is None and array.dtype.name == "bfloat16" else code


def lend(place: str, name: str | None, value: Any) -> Array:
    """The result keeps the values alive."""
    if isinstance(value, str | os.PathLike):
        raise Error(f"{place} is a path, not a tensor; read it with numpy.load")
    try:
        array, code = _to_numpy(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise Error(f"{place} cannot be read as an array: {error}") from error
    if code is None:
        kind = type(value).__name__ if array.dtype == object else array.dtype
        raise Error(f"{place} must hold real numbers or booleans, not {kind}")
    if array.ndim > MAX_RANK:
        raise Error(f"{place} has {array.ndim} axes, but the limit is {MAX_RANK}")
    lent = Array((code, array.ndim, array.shape, array.ctypes.data))
    lent.values = array
    if name is not None:
        lent.name = encode(name)
    if not array.flags.c_contiguous:
        lent.strides = (ctypes.c_int64 * array.ndim)(*array.strides)
    return lent


def name_each(tensors: Any) -> Named:
    """From None, one tensor, a list or a dictionary."""
    if isinstance(tensors, Mapping):
        return [(str(name), tensor) for name, tensor in tensors.items()]
    if isinstance(tensors, list | tuple):
        return [(None, tensor) for tensor in tensors]
    return [] if tensors is None else [(None, tensors)]


def lend_all(what: str, tensors: Named, *, loose_names: bool = False) -> Arrays:
    """The result keeps the values alive."""
    lent = [
        lend(f"{what}[{name or position!r}]", name, tensor)
        for position, (name, tensor) in enumerate(tensors)
    ]
    arrays = Arrays(len(lent), (Array * len(lent))(*lent), loose_names)
    arrays.lent = lent
    return arrays


def _numpy_type(code: int) -> Any:
    if code != BFLOAT16:
        return np.dtype(TYPES[code])
    try:
        import ml_dtypes
    except ModuleNotFoundError as error:
        raise Error("bfloat16 arrays need the package ml_dtypes") from error
    return np.dtype(ml_dtypes.bfloat16)


def view(array: Array, owner: object = None) -> NDArray[Any]:
    """The library's dense values in place. The result keeps `owner` alive."""
    tensor = array.tensor
    dtype, shape = _numpy_type(tensor.type), tensor.shape[: tensor.rank]
    size = int(np.prod(shape)) * dtype.itemsize
    memory: Any = (ctypes.c_char * size).from_address(tensor.data)
    memory.owner = owner
    return np.frombuffer(memory, dtype).reshape(shape)
