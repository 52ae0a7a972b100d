"""What the scripts about the suite share: reading its cases, and writing their tables."""

from __future__ import annotations

from pathlib import Path

import onnx

from scripts.networks.case_folder import MODEL, Array, read_tensors
from scripts.networks.graphs import attributes_of
from scripts.verify.node import Node

OPERATORS = ("Conv", "ConvTranspose")


def read_case(folder: Path) -> tuple[Node, Array]:
    """A case folder's only node, and its stored output. ONNX's own tensors may lack names."""
    graph = onnx.load(folder / MODEL).graph
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in values]
    values |= zip(names, read_tensors(folder, "input").values(), strict=True)
    (node,), (y,) = graph.node, read_tensors(folder, "output").values()
    x, w, *bias = (values[name] for name in node.input)
    return Node(node.op_type, x, w, bias[0] if bias else None, attributes_of(node)), y


def table(heads: list[str], rows: list[list[str]], rules: list[str] | None = None) -> str:
    lines = [heads, rules or ["---"] * len(heads), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def replace_generated(page: Path, text: str) -> None:
    """Puts the text between the page's two markers."""
    begin, end = "<!-- generated -->\n", "<!-- end of generated -->\n"
    head, rest = page.read_text().split(begin)
    page.write_text(head + begin + text + end + rest.split(end)[1])
