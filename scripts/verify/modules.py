"""check_module on torchvision's networks: is the submodule named, and how fast?

Needs the convcheck package. The first row is a ResNet-50 as PyTorch exports it, which is wrong
with onnxscript 0.5.6. In the others, the module is changed after a right export.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torchvision import models

import convcheck
from scripts.networks.export import Case, instantiate

SHAPE = (1, 3, 224, 224)


def flip(conv: Any) -> None:
    conv.weight.data = conv.weight.data.flip(2, 3)


def put(name: str, value: Any) -> Callable[[Any], None]:
    return lambda part: setattr(part, name, value)


PLANTED: list[tuple[str, str, Callable[[Any], object]]] = [
    ("resnet18", "layer3.1.conv2", flip),
    ("resnet18", "layer2.0.bn1", put("eps", 1e-2)),
    ("mobilenet_v2", "features.9.conv.1.0", put("padding_mode", "reflect")),
    ("squeezenet1_1", "features.7.expand3x3", lambda conv: conv.bias.data.zero_()),
    ("resnet50", "layer3.1.conv2", flip),
]


def exported(name: str, **options: Any) -> tuple[Any, Any, Any]:
    net, x = instantiate(Case(partial(models.get_model, name), SHAPE), seed=0)
    return net, x, torch.onnx.export(net, (x,), verbose=False, **options)


def timed(label: str, work: Callable[[], Any]) -> Any:
    start, before = time.perf_counter(), os.times()
    result = work()
    seconds, user = time.perf_counter() - start, os.times().user - before.user
    print(f"{label}: {seconds:.1f} s, {user:.1f} s of user time", flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", action="store_true", help="also time verify_onnx_program")
    arguments = parser.parse_args()
    net, x, program = exported("resnet50")
    print(timed("resnet50", partial(convcheck.check_module, net, x, model=program)))
    if arguments.peer:
        from torch.onnx.verification import verify_onnx_program

        timed("its peer", partial(verify_onnx_program, program, (x,), compare_intermediates=True))
    missed = 0
    for name, part, plant in PLANTED:
        net, x, program = exported(name, optimize=False)
        model = program.model_proto  # the program itself shares the module's weights
        right = timed(name, partial(convcheck.check_module, net, x, model=model))
        plant(net.get_submodule(part))
        wrong = timed(f"  with {part}", partial(convcheck.check_module, net, x, model=model))
        print(f"  {right!r}, then {wrong!r}", flush=True)
        missed += not right or wrong.module != part
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
