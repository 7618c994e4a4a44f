"""Moves the bias that follows a constant matrix product into its `FullyConnected`."""

from __future__ import annotations

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core.builder import Builder
from op_translations.core.values import Node, Tensor

from .editing import Readers, either_way, private, rewrite


def fold_dense_biases(graph: SymbolGraph) -> None:
    rewrite(graph, {"broadcast_add": _with_bias})


def _with_bias(b: Builder, readers: Readers, add: Node) -> Tensor | None:
    for product, bias in either_way(add):
        dense = private(readers, product, "FullyConnected")
        if dense and len(dense.inputs) == 2 and not bias.varies and bias.shape == product.shape[-1:]:
            return b.dense(dense.inputs[0], dense.inputs[1], bias)
    return None
