"""Keeps MXNet's default fusion away from the graphs that it miscompiles."""

from __future__ import annotations

from dataclasses import replace

from onnx_mx_import.symbol_graph import SymbolGraph, redirect
from op_translations.core import Tensor
from op_translations.core.values import Node

_FUSED = ("Convolution", "FullyConnected", "BatchNorm")


def add_fusion_barriers(graph: SymbolGraph) -> None:
    """Fusion drops or misapplies an activation when the result before it has a second use. `* 1` ends the pattern.

    Fusion never looks inside a body.
    """
    barriers = {}
    for x, readers in graph.consumers().items():
        if x.node and x.op in _FUSED and len(readers) > 1 and not x.node.scope.parent:
            with graph.at(x.node) as b:
                barriers[x] = barrier = b.node("_mul_scalar", [x], [(x.shape, x.dtype)], {"scalar": 1}).outputs[0]
            barrier.name, x.name = x.name, ""
    for node in graph.nodes():
        redirect(node, barriers)
    graph.outputs = [barriers.get(x, x) for x in graph.outputs]


def separate_batch_norm_variables(graph: SymbolGraph) -> None:
    """MXNet fails when one variable fills two slots of a fused BatchNorm, or is a statistic and anything else."""
    consumers = graph.consumers()
    for node in graph.nodes():
        if node.op == "BatchNorm":
            before = node.inputs[0].node
            taken = list(before.inputs) if before and before.op == "Convolution" else []
            for slot, x in enumerate(node.inputs[1:], 1):
                has_other_uses = any(
                    not (reader and _statistics(reader)[slot - 3 :][:1] == [x]) for reader in consumers[x]
                )
                if x.known is not None and (x in taken or slot > 2 and has_other_uses):
                    node.inputs[slot] = _copy(graph, x)
                taken.append(x)


def _statistics(node: Node) -> list[Tensor]:
    return node.inputs[3:] if node.op == "BatchNorm" and not set(node.inputs[3:]) & set(node.inputs[:3]) else []


def _copy(graph: SymbolGraph, x: Tensor) -> Tensor:
    assert x.known is not None
    return graph.b.parameter(x.name, x.known) if x.node else replace(x, name=x.name or "statistic")
