"""What the optimising passes share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import Builder, Tensor
from op_translations.core.dtypes import FLOAT32
from op_translations.core.values import Node

Readers = Mapping[Tensor, list[Node | None]]
Rule = Callable[[Builder, Readers, Node], Tensor | None]


def rewrite(graph: SymbolGraph, rules: Mapping[str, Rule]) -> None:
    """Offers each float32 node to its operator's rule, which may give an equal tensor that is cheaper to compute."""
    readers = graph.consumers()

    def offer(b: Builder, node: Node) -> Tensor | None:
        return rules[node.op](b, readers, node) if node.outputs[0].dtype == FLOAT32 else None

    graph.rewrite(offer, rules)


def private(readers: Readers, x: Tensor, op: str) -> Node | None:
    """The node behind `x`, if it is an `op` that nothing else is known to read, so that no work is done twice."""
    return x.node if x.op == op and len(readers[x]) < 2 else None


def apply(b: Builder, op: str, /, *inputs: Tensor, **attrs: Any) -> Tensor:
    """A new node whose result has the shape and dtype of its first input."""
    return b.node(op, inputs, [(inputs[0].shape, inputs[0].dtype)], attrs).outputs[0]


def either_way(node: Node) -> tuple[list[Tensor], list[Tensor]]:
    """The two inputs of a node, in both orders."""
    return node.inputs, node.inputs[::-1]
