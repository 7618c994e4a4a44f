"""Keeps oneDNN's memory layouts from the operators that mishandle them under planned memory."""

from __future__ import annotations

from onnx_mx_import.passes.fusion_safety import BARRIER, times_one
from onnx_mx_import.passes.layouts import CONVOLUTIONS, PLAIN, blocked_tensors
from onnx_mx_import.symbol_graph import SymbolGraph, redirect
from op_translations.core import Builder, Tensor
from op_translations.core.dtypes import FLOAT32, held

_READ_ONLY_A_SHAPE: tuple[str, ...] = ("reshape_like", "_contrib_arange_like", "zeros_like", "ones_like")
_READ_ONLY_A_SHAPE += ("_random_normal_like", "_random_uniform_like")


def restore_layout_before_reshapes(graph: SymbolGraph) -> None:
    """In place, `reshape_like` and a 5-D `Reshape` leave oneDNN's layout and old dims behind, which readers believe."""
    nodes = graph.nodes()
    blocked = blocked_tensors(nodes, (*CONVOLUTIONS, "Concat"))
    for node in nodes:
        if node.op in ("reshape_like", "Reshape") and (x := node.inputs[0]) in blocked and held(x.dtype) == FLOAT32:
            with graph.at(node) as b:
                if x.rank == 5:
                    node.inputs[0] = _plain_copy(b, x)
                elif x.rank < 5 and node.op == "reshape_like":
                    node.inputs[0] = b.op("Reshape", [x], shape=(-2,))


def restore_layout_of_gradients(graph: SymbolGraph) -> None:
    """The backward pass of every reshape has the same fault, where a convolution's gradient reaches it."""
    nodes = graph.nodes()
    blocked: set[Tensor] = set()  # those whose gradient may be in oneDNN's layout
    for node in reversed(nodes):
        if node.op in CONVOLUTIONS:
            blocked.add(node.inputs[0])
        elif node.op not in (*PLAIN, "reshape_like", "slice_axis") and not blocked.isdisjoint(node.outputs):
            blocked.update(node.inputs)
    copies = {}
    for node in nodes:
        # Nothing works in place inside a body.
        if node.op in ("Reshape", "reshape_like") and (x := node.outputs[0]) in blocked and not node.scope.parent:
            with graph.at(node) as b:
                copies[x] = _plain_copy(b, x, **{BARRIER: 1})
    for node in nodes:
        redirect(node, copies)


def _plain_copy(b: Builder, x: Tensor, **marks: int) -> Tensor:
    """It never works in place, in either direction."""
    return b.node("slice_axis", [x], [(x.shape, x.dtype)], {"axis": 0, "begin": 0, "end": None} | marks).outputs[0]


def give_private_templates(graph: SymbolGraph) -> None:
    """The planner frees an input that is read only for its shape, and its reader fails if oneDNN has reused it."""
    consumers = graph.consumers()
    for serial, node in enumerate(graph.nodes()):
        if node.op in _READ_ONLY_A_SHAPE:
            template = node.inputs[-1]
            if template.op not in ("", "null") and len(consumers[template]) > 1:
                node.inputs[-1] = template = times_one(graph, node, template)
            if template.node and template.op != "null" and not template.node.subgraphs:
                # Binding merges equal nodes, which would share the template again.
                template.node.attrs = template.node.attrs | {"__private__": serial}
