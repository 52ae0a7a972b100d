"""check_module."""

import copy
import dataclasses
import io
from collections import deque
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import nn

import convcheck

pytestmark = pytest.mark.filterwarnings("ignore")


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(4, 4, 3, padding=1)
        self.conv2 = nn.Conv2d(4, 4, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(4)
        self.relu = nn.ReLU(inplace=True)
        self.norm.running_var.uniform_(0.5, 2)
        self.scale = 1.0

    def forward(self, x: Any) -> Any:
        y = self.norm(self.conv2(self.relu(self.conv1(x))))
        y += x * self.scale
        return self.relu(y)


class Net(nn.Module):
    """Keyword arguments, nested outputs, operations in place, and a module that runs twice."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block())
        self.twice = nn.Conv2d(4, 4, 3, padding=1)
        self.gelu = nn.GELU()
        self.pool = nn.AvgPool2d(3, 2, 1)
        self.head = nn.ConvTranspose2d(4, 2, 3, 2)

    def forward(self, x: Any, gain: Any = None, offset: Any = None, twice: bool = False) -> Any:
        y = self.twice(self.blocks(x.mul_(gain) + offset))
        y = self.twice(self.gelu(y)) if twice else y
        return {"image": self.head(self.pool(y)), "more": [y.mean((2, 3)), None]}


def arguments() -> tuple[Any, dict[str, Any]]:
    torch.manual_seed(1)
    x, gain, offset = torch.randn(3, 1, 4, 9, 9)
    return x, {"twice": True, "offset": offset, "gain": gain}


@pytest.fixture
def net() -> Any:
    torch.manual_seed(0)
    return Net().eval()


@pytest.fixture(scope="module")
def program() -> Any:
    torch.manual_seed(0)
    net = Net().eval()
    x, kwargs = arguments()
    return torch.onnx.export(net, (x,), kwargs=kwargs, verbose=False)


def test_a_module_is_exported_and_passes(net: Any) -> None:
    x, kwargs = arguments()
    result = convcheck.check_module(net, (x,), kwargs=kwargs)
    result.assert_passed()
    assert result.json["cases"][0]["coverage"] == {"convs": 7, "vouched": 7}
    assert torch.equal(x, arguments()[0])


def flip(conv: Any) -> None:
    conv.weight.data = conv.weight.data.flip(2, 3)


PLANTED: list[tuple[Callable[[Any], object], str, str | None]] = [
    (lambda net: flip(net.blocks[1].conv2), "blocks.1.conv2", "kernel-flipped"),
    (lambda net: flip(net.head), "head", "kernel-flipped"),
    (lambda net: flip(net.twice), "twice", "kernel-flipped"),
    (lambda net: net.blocks[0].conv1.bias.data.zero_(), "blocks.0.conv1", None),
    (lambda net: setattr(net.pool, "count_include_pad", False), "pool", "pool-counts-padding"),
    (lambda net: setattr(net.gelu, "approximate", "tanh"), "gelu", "gelu-approximation"),
    (lambda net: setattr(net.blocks[1], "scale", 0.9), "blocks.1", None),
]


@pytest.mark.parametrize(("plant", "module", "cause"), PLANTED)
def test_the_submodule_is_named(
    net: Any, program: Any, plant: Any, module: str, cause: str | None
) -> None:
    plant(net)
    x, kwargs = arguments()
    result = convcheck.check_module(net, x, kwargs=kwargs, model=program)
    assert (result.verdict, result.module) == ("fail", module), str(result)
    assert cause in (None, result.cause)
    assert result.node in {node.name for node in program.model.graph}
    assert f"in the module {module}" in str(result)
    assert module in result._repr_html_()


def test_the_older_exporter_serves_too() -> None:
    net, x = nn.Sequential(Block(), Block()).eval(), arguments()[0]
    assert convcheck.check_module(net, x, export={"dynamo": False})
    file = io.BytesIO()
    torch.onnx.export(net, (x,), file, dynamo=False)
    flip(net[1].conv2)
    result = convcheck.check_module(net, x, model=file.getvalue())
    assert (result.node, result.module) == ("/1/conv2/Conv", "1.conv2")


class Faint(nn.Module):
    """A branch that is lost in the rounding of the sum."""

    def __init__(self) -> None:
        super().__init__()
        self.branch = nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 4, 1))

    def forward(self, x: Any) -> Any:
        return x + 1e-12 * self.branch(x)


def test_hooks_see_what_the_output_hides() -> None:
    x = arguments()[0]
    net = Faint().eval()
    model = torch.onnx.export(net, (x,), verbose=False, optimize=False).model_proto
    assert convcheck.check(model, x, net(x)).verdict == "unchecked"
    assert convcheck.check_module(net, x, model=model)
    flip(net.branch[0])
    assert convcheck.check_module(net, x, model=model).module == "branch.0"


def test_an_invalid_node_is_placed_by_its_weights(net: Any, program: Any) -> None:
    model = program.model_proto
    (conv,) = (node for node in model.graph.node if "blocks.1.conv1.weight" in node.input)
    conv.input[2] = "head.bias"
    x, kwargs = arguments()
    result = convcheck.check_module(net, x, kwargs=kwargs, model=model)
    assert (result.verdict, result.module) == ("invalid", "blocks.1.conv1")
    assert "(in the module blocks.1.conv1)" in str(result)


class Counting(Block):
    def __init__(self) -> None:
        super().__init__()
        self.dropout = nn.Dropout()
        self.calls: list[int] = []
        self.register_buffer("total", torch.zeros(()))

    def forward(self, x: Any) -> Any:
        self.calls.append(1)
        self.total: Any = self.total + 1
        self.scale += 1
        return self.dropout(super().forward(x))


def test_a_module_in_training_is_called_so_and_left_as_it_was() -> None:
    x = arguments()[0]
    program = torch.onnx.export(Block().eval(), (x,), verbose=False)
    net = Counting()
    hook = net.conv1.register_forward_hook(lambda *_: None)
    state, random = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    result = convcheck.check_module(net, x, model=program, search_time=0)
    assert "Counting is in training mode" in str(result)
    assert "training-mode" in [finding["id"] for finding in result.json["cases"][0]["findings"]]
    assert all(torch.equal(tensor, state[name]) for name, tensor in net.state_dict().items())
    assert (net.calls, net.scale, net.training) == ([], 1.0, True)
    assert torch.equal(random, torch.get_rng_state())
    hook.remove()
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in net.modules())


class Nested(nn.Conv2d):
    def forward(self, pair: Any, factor: float, named: Any) -> Any:
        return super().forward(pair[0] + factor * pair[1] + named["b"] - named["a"])


def test_nested_arguments_keep_their_order() -> None:
    a, b, c, d = torch.randn(4, 1, 2, 6, 6)
    assert convcheck.check_module(Nested(2, 2, 3).eval(), ([a, b], 2.0, {"b": c, "a": d}))


def test_forgetting_eval_is_explained() -> None:
    net = nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4))
    result = convcheck.check_module(net, arguments()[0], search_time=1)
    assert result.verdict == "fail"
    assert "call eval() first" in " ".join(str(result).split())
    assert all(part.training for part in net.modules())


@dataclasses.dataclass
class Batch:
    image: Any


class Frozen(dict[str, Any]):
    def clear(self) -> None:
        raise TypeError("frozen")


class Wrapped(nn.Module):
    """One conv, with `work` in place of its forward."""

    def __init__(self, work: Callable[..., Any]) -> None:
        super().__init__()
        self.conv, self.work = nn.Conv2d(4, 4, 3), work
        self.config = Frozen(depth=1)
        self.memory: Any = {"frames": deque([1]), "sums": (torch.zeros(1),)}
        self.eval()

    def forward(self, x: Any) -> Any:
        return self.work(self, x)

    def conv_alone(self) -> bytes:
        file = io.BytesIO()
        torch.onnx.export(self.conv, (arguments()[0],), file, dynamo=False)
        return file.getvalue()


def test_nested_state_and_arguments_are_left_as_they_were() -> None:
    def work(net: Any, batch: Batch) -> Any:
        net.memory["frames"].append(2)
        net.memory["sums"][0].add_(1)
        y = net.conv(batch.image)
        batch.image.zero_()
        return y

    net, batch = Wrapped(work), Batch(arguments()[0])
    assert convcheck.check_module(net, batch, model=net.conv_alone())
    assert net.memory == {"frames": deque([1]), "sums": (0,)}
    assert net.config == {"depth": 1}
    assert torch.equal(batch.image, arguments()[0])


def test_a_failure_stands_though_hooks_make_it_go_away() -> None:
    net = Wrapped(lambda net, x: net.conv(x) * (1 if net.conv._forward_hooks else 2))
    assert convcheck.check_module(net, arguments()[0], model=net.conv_alone()).verdict == "fail"


class Box:
    def __init__(self, item: Any) -> None:
        self.item = item


torch.utils._pytree.register_pytree_node(
    Box, lambda box: ([box.item], None), lambda items, _: Box(*items)
)


@pytest.mark.parametrize("pack", [torch.Tensor.numpy, Box, lambda y: deque([y])])
def test_an_output_that_the_model_lacks_is_not_passed_over(pack: Any) -> None:
    net = Wrapped(lambda net, x: (net.conv(x), pack(x + 1)))
    with pytest.raises(convcheck.Error, match="no output is left"):
        convcheck.check_module(net, arguments()[0], model=net.conv_alone())


def test_a_precision_hides_no_mistake() -> None:
    net, x = nn.Sequential(nn.Conv2d(4, 4, 3), nn.GELU()).eval(), arguments()[0]
    file = io.BytesIO()
    torch.onnx.export(net, (x,), file, dynamo=False, opset_version=20)
    net[1].approximate = "tanh"
    result = convcheck.check_module(net, x, model=file.getvalue(), precision="bfloat16")
    assert (result.verdict, result.cause) == ("fail", "gelu-approximation")


def test_bad_input_is_an_error(net: Any, program: Any) -> None:
    with pytest.raises(convcheck.Error, match="not function"):
        convcheck.check_module(flip, ())
    with pytest.raises(convcheck.Error, match="fails on these arguments"):
        convcheck.check_module(net, torch.ones(2), model=program)
    wrong: Any
    for wrong in {"kwargs": 3}, {"export": 3}:
        with pytest.raises(convcheck.Error, match="must be a dictionary, not int"):
            convcheck.check_module(net, (), **wrong)
    with pytest.raises(convcheck.Error, match="not valid Unicode"):
        convcheck.check_module(net, (), model="\ud800")
