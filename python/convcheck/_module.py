"""From a PyTorch module to a verdict."""

import contextlib
from collections.abc import Mapping
from typing import Any

from ._arrays import Named, lend_all
from ._calls import prepare
from ._library import Error, Origin, encode, library
from ._request import lend_model, lend_words
from ._result import Result


def _needs_a_trace(result: Result) -> bool:
    coverage = result.json["cases"][0].get("coverage")
    return result.verdict in ("fail", "unchecked") or bool(
        coverage and coverage["vouched"] < coverage["convs"]
    )


def check_module(
    module: Any,
    args: Any = (),
    *,
    model: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    export: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Holds an ONNX model against what `module(*args, **kwargs)` gives.

    Without `model`, the module is exported by torch.onnx.export, with `export` as further
    arguments. Where the outputs differ, or do not vouch for every conv, the module runs again
    with hooks, and the report names the submodule. The module is left as it was.
    """
    from . import _torch

    for name, given in ("kwargs", kwargs), ("export", export):
        if not isinstance(given, Mapping | None):
            raise Error(f"{name} must be a dictionary, not {type(given).__name__}")
    call = _torch.ModuleCall(module, args, kwargs)
    lent = lend_model(call.export(export or {}) if model is None else model, type(module).__name__)
    inputs = lend_all("inputs", call.inputs(), loose_names=True)
    options = {"all": True, "training": call.part_in_training(), **options, "html": True}

    def check(outputs: Named, trace: list[_torch.Recorded], **more: Any) -> Result:
        origins = [Origin(encode(item.module), item.multiplies, item.reads) for item in trace]
        prepared = prepare(
            lent,
            options | more,
            origins=(Origin * len(origins))(*origins),
            modules=lend_words([name for name, _ in module.named_modules()]),
            inputs=inputs,
            outputs=lend_all("outputs", outputs, loose_names=True),
            trace=lend_all("trace", [(item.name, item.tensor) for item in trace]),
        )
        return Result(prepared.perform(library.convcheck_check))

    outputs = call.run()
    quick = check(outputs, [], search_time=0)
    if not _needs_a_trace(quick):
        # With these, the search has work even where the outputs match.
        searches = options.get("precision") or options.get("blind_spots")
        return check(outputs, []) if searches else quick
    traced_outputs, trace = call.run_with_hooks()
    if trace:
        with contextlib.suppress(Error):  # such as a trace of which nothing has a place
            traced = check(traced_outputs, trace)
            # A module may compute otherwise under hooks, which does not undo its failure.
            if quick.verdict != "fail" or traced.verdict == "fail":
                return traced
    return check(outputs, [])
