"""Runs convcheck's cases through onnxruntime."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from adapter_loop import Model, Refused, Run, Runtime, serve

LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
CPU = "CPUExecutionProvider"
# A message may start with the model's path, a place in onnxruntime's source or the node's name.
PREAMBLE = re.compile(r".*(\.onnx failed:|was false\. |Status Message: )", re.DOTALL)


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Refused(PREAMBLE.sub("", str(error))) from error


def load_runtime() -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--provider", default=CPU)
    parser.add_argument("--provider-option", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--optimization", choices=LEVELS, default="all")
    arguments = parser.parse_args()
    provider, available = arguments.provider, onnxruntime.get_available_providers()
    if provider not in available:
        sys.exit(f"it has no provider {provider}, only {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    level = getattr(onnxruntime.GraphOptimizationLevel, LEVELS[arguments.optimization])
    options.graph_optimization_level = level
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Otherwise int8 sums saturate on AVX2, by design.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if provider != CPU:  # or a node that it lacks would pass on the CPU in its name
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = [(provider, dict(pair.split("=", 1) for pair in arguments.provider_option))]

    @refusing()
    def load(path: str) -> Model:
        session = onnxruntime.InferenceSession(path, options, providers, enable_fallback=0)
        if provider not in session.get_providers():  # the CPU would pass in its name
            raise Refused(f"{provider} could not be loaded")
        return refusing()(lambda inputs: session.run(None, inputs))

    return Runtime("onnxruntime", f"{onnxruntime.__version__} ({provider})", load)


if __name__ == "__main__":
    serve(load_runtime)
