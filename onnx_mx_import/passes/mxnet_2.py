"""Keeps a checkpoint right in MXNet 2."""

from __future__ import annotations

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import Builder
from op_translations.core.dtypes import INT32
from op_translations.core.values import Node


def widen_conditions(graph: SymbolGraph) -> None:
    """Given a uint8 condition, MXNet 2 selects by multiplying, so an infinity on the unselected side gives NaN."""

    def widen(b: Builder, node: Node) -> None:
        if node.outputs[0].is_float:
            condition = node.inputs[0]
            node.inputs[0] = b.node("Cast", [condition], [(condition.shape, INT32)], {"dtype": "int32"}).outputs[0]

    graph.rewrite(widen, ["_npi_where"])
