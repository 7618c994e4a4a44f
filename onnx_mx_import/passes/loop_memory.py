"""Keeps oneDNN's layout away from nested graphs.

`_foreach` and `_CachedOp` check and reset the layout of their inputs and outputs without waiting for earlier
operators. Where planned memory shares those arrays with a result in that layout that is still in use, values are lost.
Inside a loop no memory is shared, so each operator that chooses a layout gets a one-step loop of its own.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core.builder import Builder
from op_translations.core.values import Node, Tensor

from .layouts import has_own_layout


def isolate_layouts(graph: SymbolGraph) -> None:
    main = graph.b.scope
    if any(node.subgraphs and node.scope is main for node in graph.nodes()) and not graph.dynamic_cause():
        graph.rewrite(lambda b, node: _in_loop(b, node) if node.scope is main and has_own_layout(node) else None)


def _in_loop(b: Builder, node: Node) -> Tensor:
    (x, *others), y = node.inputs, node.outputs[0]

    def step(items: Sequence[Tensor], _: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        result = b.node(node.op, [items[0], *others], [(y.shape, y.dtype)], node.attrs).outputs[0]
        # MXNet's Reshape gives the ordinary layout.
        return b.node("Reshape", [result], [(y.shape, y.dtype)], {"shape": (-2,)}).outputs, []

    (stacked,), _ = b.foreach([b.unsqueeze(x, 0)], [], step)
    return b.squeeze(stacked, 0)
