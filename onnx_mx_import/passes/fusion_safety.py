"""Keeps MXNet's default fusion and memory planning away from the graphs that they get wrong."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from onnx_mx_import.passes.layouts import CONVOLUTIONS, blocked_tensors
from onnx_mx_import.symbol_graph import SymbolGraph, redirect
from op_translations.core import Tensor
from op_translations.core.dtypes import FLOAT32, held
from op_translations.core.values import Node

BARRIER = "__barrier__"  # marks a node that the runner, which fuses by itself, leaves out
_FUSED = ("Convolution", "FullyConnected", "BatchNorm")
_READ_ONLY_A_SHAPE: tuple[str, ...] = ("reshape_like", "_contrib_arange_like", "zeros_like", "ones_like")
_READ_ONLY_A_SHAPE += ("_random_normal_like", "_random_uniform_like")


def add_fusion_barriers(graph: SymbolGraph) -> None:
    """Fusion drops or misapplies an activation when the result before it has a second use. `* 1` ends the pattern.

    Fusion never looks inside a body.
    """
    barriers = {}
    for x, readers in graph.consumers().items():
        if x.node and x.op in _FUSED and len(readers) > 1 and not x.node.scope.parent:
            barriers[x] = barrier = _times_one(graph, x.node, x, **{BARRIER: 1})
            barrier.name, x.name = x.name, ""
    for node in graph.nodes():
        redirect(node, barriers)
    graph.outputs = [barriers.get(x, x) for x in graph.outputs]


def restore_layout_before_reshapes(graph: SymbolGraph) -> None:
    """In place, `reshape_like` and a 5-D `Reshape` leave oneDNN's layout and old dims behind, which readers believe."""
    nodes = graph.nodes()
    blocked = blocked_tensors(nodes, (*CONVOLUTIONS, "Concat"))
    for node in nodes:
        if node.op in ("reshape_like", "Reshape") and (x := node.inputs[0]) in blocked and held(x.dtype) == FLOAT32:
            with graph.at(node) as b:
                if x.rank == 5:
                    node.inputs[0] = b.op("slice_axis", [x], axis=0, begin=0, end=None)
                elif x.rank < 5 and node.op == "reshape_like":
                    node.inputs[0] = b.op("Reshape", [x], shape=(-2,))


def give_private_templates(graph: SymbolGraph) -> None:
    """The planner frees an input that is read only for its shape, and its reader fails if oneDNN has reused it."""
    consumers = graph.consumers()
    for serial, node in enumerate(graph.nodes()):
        if node.op in _READ_ONLY_A_SHAPE:
            template = node.inputs[-1]
            if template.op not in ("", "null") and len(consumers[template]) > 1:
                node.inputs[-1] = template = _times_one(graph, node, template)
            if template.node and template.op != "null" and not template.node.subgraphs:
                # Binding merges equal nodes, which would share the template again.
                template.node.attrs = template.node.attrs | {"__private__": serial}


def separate_shared_variables(graph: SymbolGraph) -> None:
    consumers = graph.consumers()
    for node in graph.nodes():
        if node.op == "BatchNorm":
            _separate_batch_norm(graph, node, consumers)
        elif node.op == "Deconvolution" and (weight := node.inputs[1]).node is None:
            # It reorders its weight in place, and fails on finding another reader's layout.
            if len(consumers[weight]) > 1 or not weight.name:
                node.inputs[1] = _own_copy(graph, weight)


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


def _times_one(graph: SymbolGraph, at: Node, x: Tensor, **marks: int) -> Tensor:
    with graph.at(at) as b:
        return b.node("_mul_scalar", [x], [(x.shape, x.dtype)], {"scalar": 1} | marks).outputs[0]
