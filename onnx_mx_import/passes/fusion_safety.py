"""Keeps MXNet's default fusion and weight reordering away from the graphs that they get wrong."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from onnx_mx_import.symbol_graph import SymbolGraph, redirect
from op_translations.core import Tensor
from op_translations.core.values import Node

BARRIER = "__barrier__"  # marks a node that the runner, which fuses by itself, leaves out
_FUSED = ("Convolution", "FullyConnected", "BatchNorm")


def add_fusion_barriers(graph: SymbolGraph) -> None:
    """Fusion drops or misapplies an activation when the result before it has a second use. `* 1` ends the pattern.

    Fusion never looks inside a body.
    """
    barriers = {}
    for x, readers in graph.consumers().items():
        if x.node and x.op in _FUSED and len(readers) > 1 and not x.node.scope.parent:
            barriers[x] = barrier = times_one(graph, x.node, x, **{BARRIER: 1})
            barrier.name, x.name = x.name, ""
    for node in graph.nodes():
        redirect(node, barriers)
    graph.outputs = [barriers.get(x, x) for x in graph.outputs]


def separate_shared_variables(graph: SymbolGraph) -> None:
    consumers = graph.consumers()
    for node in graph.nodes():
        if node.op == "BatchNorm":
            _separate_batch_norm(graph, node, consumers)
        elif node.op == "Deconvolution" and (weight := node.inputs[1]).node is None:
            # It reorders its weight in place, and fails on finding another reader's layout.
            is_shared = len(consumers[weight]) > 1 or not weight.name
            node.inputs[1] = _own_copy(graph, weight) if is_shared else weight


def _separate_batch_norm(graph: SymbolGraph, node: Node, consumers: Mapping[Tensor, list[Node | None]]) -> None:
    """MXNet fails when one variable fills two slots of a fused BatchNorm, or is a statistic and anything else."""
    before = node.inputs[0].node
    taken = list(before.inputs) if before and before.op == "Convolution" else []
    for slot, x in enumerate(node.inputs[1:], 1):
        is_only_statistic = all(n and n.op == "BatchNorm" and x not in n.inputs[:3] for n in consumers[x])
        if x.known is not None and (not x.name or x in taken or slot > 2 and not is_only_statistic):
            node.inputs[slot] = _own_copy(graph, x)
        taken.append(x)


def _own_copy(graph: SymbolGraph, x: Tensor) -> Tensor:
    """It needs a name, as nameless constants of equal value are stored once."""
    assert x.known is not None
    return graph.b.parameter(x.name, x.known) if x.node else replace(x, name=x.name or "weight")


def times_one(graph: SymbolGraph, at: Node, x: Tensor, **marks: int) -> Tensor:
    with graph.at(at) as b:
        return b.node("_mul_scalar", [x], [(x.shape, x.dtype)], {"scalar": 1} | marks).outputs[0]
