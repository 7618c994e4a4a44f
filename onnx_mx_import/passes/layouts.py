"""oneDNN's convolutions give their results in a memory layout of their own. Most operators copy it back and forth."""

from __future__ import annotations

from collections.abc import Container, Iterable

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import dims
from op_translations.core.builder import Builder
from op_translations.core.dtypes import FLOAT32, held
from op_translations.core.values import Node, Tensor

from .editing import Readers, apply, rewrite

CONVOLUTIONS = ("Convolution", "Deconvolution")
# These always write the ordinary layout. Any other operator may pass on its input's, if only by working in place.
PLAIN = frozenset(("FullyConnected", "dot", "batch_dot", "transpose", "Reshape", "take", "_foreach"))
# Below this many values in a row, setting up a oneDNN activation for a new shape costs more than it saves.
SHORTEST_ROW = 64


def has_own_layout(node: Node) -> bool:
    """Whether oneDNN may choose another layout for the result, though the inputs have the ordinary one."""
    if node.op != "Concat":
        return node.op in CONVOLUTIONS
    first, axis = node.inputs[0], node.attrs["dim"]
    # It orders the result's axes by the first input's strides, which tie where an axis has one entry.
    return (
        held(first.dtype) == FLOAT32 and first.rank in (2, 4) and axis != 0 and not dims.at_least(first.shape[axis], 2)
    )


def blocked_tensors(nodes: Iterable[Node], sources: Container[str] = ()) -> set[Tensor]:
    """Those that may be in oneDNN's layout."""
    blocked: set[Tensor] = set()
    for node in nodes:
        passes_on = node.op not in PLAIN and not blocked.isdisjoint(node.inputs)
        if passes_on or node.op in sources or has_own_layout(node):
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
            pays = x in blocked and x.rank == 4 and not node.scope.parent  # nan_safety guards only the main graph
        else:
            pays = x.rank <= 4 and any(isinstance(dim, int) and dim >= SHORTEST_ROW for dim in x.shape)
        return replace(b, node, "Activation", act_type=node.op) if pays and x.varies else None

    def add(b: Builder, readers: Readers, node: Node) -> Tensor | None:
        x, y = node.inputs
        if x is y or x.shape != y.shape or x.rank != 4 or not blocked.issuperset(node.inputs):
            return None
        return replace(b, node, "elemwise_add")

    rewrite(graph, {"relu": activation, "sigmoid": activation, "tanh": activation, "broadcast_add": add})
