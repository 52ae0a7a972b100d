"""Running and exporting a PyTorch module without changing it, and recording its tensors."""

import contextlib
import dataclasses
import inspect
import io
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ._arrays import Named
from ._library import Error

try:
    import torch
    from torch import nn
    from torch.utils._pytree import SUPPORTED_NODES, tree_map_only
except ModuleNotFoundError as error:
    raise Error("check_module needs the package torch") from error

MULTIPLYING = (nn.modules.conv._ConvNd, nn.Linear)


def _tensors_in(
    value: Any, name: str | None = None, kinds: Any = torch.Tensor
) -> Iterator[tuple[str | None, Any]]:
    """In the order in which the exporters flatten them, each under its key if it has one."""
    if isinstance(value, kinds):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _tensors_in(item, str(key), kinds)
    elif isinstance(value, list | tuple | deque):
        for item in value:
            yield from _tensors_in(item, None, kinds)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _tensors_in(getattr(value, field.name), field.name, kinds)
    elif type(value) in SUPPORTED_NODES:  # a class that was registered for the exporter
        yield from _tensors_in(SUPPORTED_NODES[type(value)].flatten_fn(value)[0], None, kinds)


def _members(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _restore(container: Any, members: list[Any]) -> None:
    if list(map(id, _members(container))) == list(map(id, members)):
        return  # it may refuse any change
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(members, members[len(members) // 2 :], strict=False):
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(members)


def _state_of(*roots: Any) -> Iterator[Any]:
    """The tensors and mutable containers that modules, dataclasses and containers lead to."""
    waiting, seen = list(roots), set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, torch.Tensor | dict | list | set | deque):
            yield value
        if isinstance(value, dict | list | set | deque | tuple):
            waiting += _members(value)
        elif isinstance(value, nn.Module) or dataclasses.is_dataclass(value):
            waiting.append(getattr(value, "__dict__", None))
            if isinstance(value, nn.Module):  # TorchScript keeps these elsewhere
                waiting += [*value.parameters(False), *value.buffers(False), *value.children()]


def _restore_values(tensor: Any, storage: Any, values: Any) -> None:
    tensor.data = storage
    if not torch.equal(storage, values):
        storage.copy_(values)


@contextlib.contextmanager
def _unchanged(*roots: Any) -> Iterator[None]:
    """Undoes what happens to attributes, hooks, buffers, parameters and the random generators."""
    tensors = []
    with contextlib.ExitStack() as undo:
        for value in _state_of(*roots):
            if isinstance(value, torch.Tensor):
                tensors.append(value)
            else:
                undo.callback(_restore, value, _members(value))
        for tensor in tensors:
            if nn.parameter.is_lazy(tensor):
                raise Error("the module has lazy parameters; call it once first")
            if tensor.layout == torch.strided and not tensor.is_meta and not tensor.is_inference():
                undo.callback(_restore_values, tensor, tensor.data, tensor.data.clone())
        devices = {tensor.device for tensor in tensors if tensor.is_cuda}
        undo.enter_context(torch.random.fork_rng(devices=list(devices)))
        yield


@dataclasses.dataclass
class Recorded:
    name: str
    tensor: Any
    module: str
    multiplies: bool
    reads: int  # the earlier one that is its module's only input, or -1


class _Recorder:
    """Keeps each floating tensor that enters or leaves a submodule, once."""

    def __init__(self, root: str) -> None:
        self.items: list[Recorded] = []
        self._running = [(root, -1)]  # each with the position of its input
        self._seen: dict[int, tuple[Callable[[], Any], int]] = {}
        self._names: Counter[str] = Counter()

    def _keep(self, tensor: Any, name: str, multiplies: bool = False, reads: int = -1) -> int:
        original, position = self._seen.get(id(tensor), (None, -1))
        # By its values too, since an operation in place may have changed them.
        if original and original() is tensor and self.items[position].tensor.equal(tensor.cpu()):
            return position
        self._names[name] += 1
        name += f" #{self._names[name]}" if self._names[name] > 1 else ""
        copy = tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        self._seen[id(tensor)] = weakref.ref(tensor), len(self.items)
        self.items.append(Recorded(name, copy, self._running[-1][0], multiplies, reads))
        return len(self.items) - 1

    @staticmethod
    def _floats(value: Any) -> list[Any]:
        tensors = (tensor for _, tensor in _tensors_in(value))
        return [
            t
            for t in tensors
            if t.is_floating_point() and t.layout == torch.strided and not t.is_nested
        ]

    def enter(self, name: str, _module: Any, args: Any, kwargs: Any) -> None:
        kept = [self._keep(t, f"the input of {name}") for t in self._floats((args, kwargs))]
        self._running.append((name, kept[0] if len(kept) == 1 else -1))

    def leave(self, module: Any, _args: Any, output: Any) -> None:
        name, reads = self._running[-1]
        is_layer = isinstance(module, MULTIPLYING) or next(module.children(), None) is None
        for tensor in self._floats(output):
            self._keep(tensor, name, isinstance(module, MULTIPLYING), reads if is_layer else -1)
        self._running.pop()


class ModuleCall:
    """A module with its arguments. Each use gets copies of them, and leaves no mark on it."""

    def __init__(self, module: Any, args: Any, kwargs: Mapping[str, Any] | None) -> None:
        if not isinstance(module, nn.Module):
            raise Error(f"check_module takes a torch.nn.Module, not {type(module).__name__}")
        if isinstance(args, Mapping) and kwargs is None:
            args, kwargs = (), args
        self._module = module
        self._args = tuple(args) if isinstance(args, list | tuple) else (args,)
        self._parameters = self._parameter_names()
        order = {name: position for position, name in enumerate(self._parameters)}
        # The order of the signature is the one that both exporters then give the graph's inputs.
        named: Mapping[str, Any] = kwargs or {}
        names = sorted(named, key=lambda name: order.get(name, len(order)))
        self._kwargs = {name: named[name] for name in names}

    def _parameter_names(self) -> list[str]:
        if isinstance(self._module, torch.jit.ScriptModule):
            return []
        parameters = inspect.signature(self._module.forward).parameters.values()
        return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

    def _copies(self) -> Any:
        arguments = (self._args, self._kwargs)
        return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), arguments)

    def inputs(self) -> Named:
        names = self._parameters + [""] * len(self._args)
        given = [*zip(names, self._args, strict=False), *self._kwargs.items()]
        return [item for name, value in given for item in _tensors_in(value, name)]

    def part_in_training(self) -> str | None:
        parts = (name for name, part in self._module.named_modules() if part.training)
        name = next(parts, None)
        return None if name is None else name or type(self._module).__name__

    def export(self, options: Mapping[str, Any]) -> Any:
        args, kwargs = self._copies()
        settings = {"kwargs": kwargs, "verbose": False, **options}
        older = not settings.get(
            "dynamo", inspect.signature(torch.onnx.export).parameters["dynamo"].default
        )
        if not older and not kwargs and args and isinstance(args[-1], dict):
            args = (*args, {})  # or that one is taken for the keyword arguments
        file = io.BytesIO() if older else None  # that exporter returns nothing
        with _unchanged(self._module, args, kwargs):
            try:
                self._module.eval()  # a model is for inference, whatever the module does now
                program = torch.onnx.export(self._module, args, file, **settings)
            except Exception as error:
                raise Error(f"PyTorch cannot export the module: {error}") from error
        return file.getvalue() if file else program

    def run(self, recorder: _Recorder | None = None) -> Named:
        args, kwargs = self._copies()
        with _unchanged(self._module, args, kwargs), torch.no_grad():
            for name, part in self._module.named_modules() if recorder else ():
                if recorder and not isinstance(part, torch.jit.ScriptModule):
                    enter = partial(recorder.enter, name or type(part).__name__)
                    part.register_forward_pre_hook(enter, with_kwargs=True)
                    part.register_forward_hook(recorder.leave, always_call=True)
            try:
                output = self._module(*args, **kwargs)
            except Exception as error:
                raise Error(f"the module fails on these arguments: {error}") from error
            # Copies, since an output may be a buffer that is about to be restored.
            outputs = [
                (name, tensor.copy() if isinstance(tensor, np.ndarray) else tensor.clone())
                for name, tensor in _tensors_in(output, kinds=torch.Tensor | np.ndarray)
            ]
        if not outputs:
            raise Error(f"the module gives no tensor, but {type(output).__name__}")
        return outputs

    def run_with_hooks(self) -> tuple[Named, list[Recorded]]:
        recorder = _Recorder(type(self._module).__name__)
        return self.run(recorder), recorder.items
