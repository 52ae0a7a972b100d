"""What the scripts about the suite share: reading its cases, and running `convcheck test`."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import onnx

from scripts.networks.case_folder import MODEL, Array, read_tensors
from scripts.verify.network import attributes_of
from scripts.verify.node import Node

OPERATORS = ("Conv", "ConvTranspose")


def read_node(model: onnx.ModelProto, inputs: list[Array]) -> Node:
    """The only node of a model, given the values of its inputs in order."""
    graph = model.graph
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    values |= zip([put.name for put in graph.input if put.name not in values], inputs, strict=True)
    (node,) = graph.node
    x, w, *bias = (values[name] for name in node.input)
    return Node(node.op_type, x, w, bias[0] if bias else None, attributes_of(node))


def read_case(folder: Path) -> tuple[Node, Array]:
    """A case folder's node and stored output."""
    (y,) = read_tensors(folder, "output").values()
    return read_node(onnx.load(folder / MODEL), list(read_tensors(folder, "input").values())), y


def run_test(convcheck: Path, *arguments: str | Path) -> dict[str, Any]:
    """The report of one `convcheck test` run."""
    command = [convcheck, "test", "--format", "json", *arguments]
    run = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    report = json.loads(run.stdout or "{}")
    if "groups" not in report:
        sys.exit(f"convcheck test ended with status {run.returncode} and no report")
    return report


def replace_generated(page: Path, text: str) -> None:
    """Puts the text between the page's two markers."""
    begin, end = "<!-- generated -->\n", "<!-- end of generated -->\n"
    head, rest = page.read_text().split(begin)
    page.write_text(head + begin + text + end + rest.split(end)[1])
