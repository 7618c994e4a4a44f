"""oneDNN's convolutions give their results in a memory layout of their own. Most operators copy it back and forth."""

from __future__ import annotations

from collections.abc import Container, Iterable

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core.builder import Builder
from op_translations.core.values import Node, Tensor

from .editing import Readers, apply, rewrite

CONVOLUTIONS = ("Convolution", "Deconvolution")
# These always write the ordinary layout. Any other operator may pass on its input's, if only by working in place.
PLAIN = frozenset(("FullyConnected", "dot", "batch_dot", "transpose", "Reshape", "take", "_foreach"))
# Below this many values in a row, setting up a oneDNN activation for a new shape costs more than it saves.
SHORTEST_ROW = 64


def blocked_tensors(nodes: Iterable[Node], sources: Container[str] = CONVOLUTIONS) -> set[Tensor]:
    """Those that may be in oneDNN's layout."""
    blocked: set[Tensor] = set()
    for node in nodes:
        if node.op in sources or (node.op not in PLAIN and not blocked.isdisjoint(node.inputs)):
            blocked.update(node.outputs)
    return blocked


def use_onednn_operators(graph: SymbolGraph) -> None:
    """Between convolutions they keep the layout, and `sigmoid` and `tanh` are vectorised."""
    blocked = blocked_tensors(graph.nodes())

    def replace(b: Builder, node: Node, op: str, **attrs: str) -> Tensor:
        result = apply(b, op, *node.inputs, **attrs)
        if node.outputs[0] in blocked:
            blocked.add(result)
        return result

    def activation(b: Builder, readers: Readers, node: Node) -> Tensor | None:
        x = node.inputs[0]
        if node.op == "relu":
            pays = x in blocked and x.rank == 4
        else:
            pays = x.rank <= 4 and any(isinstance(dim, int) and dim >= SHORTEST_ROW for dim in x.shape)
        return replace(b, node, "Activation", act_type=node.op) if pays and x.varies else None

    def add(b: Builder, readers: Readers, node: Node) -> Tensor | None:
        x, y = node.inputs
        if x is y or x.shape != y.shape or x.rank != 4 or not blocked.issuperset(node.inputs):
            return None
        return replace(b, node, "elemwise_add")

    rewrite(graph, {"relu": activation, "sigmoid": activation, "tanh": activation, "broadcast_add": add})
