"""Which tensors of the main graph depend on which."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from onnx_mx_import.loading import Model, Node, ValueInfo
from onnx_mx_import.loading.ordering import reads, subgraphs
from onnx_mx_import.walker.support import needed_nodes

_RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}


def nodes_behind(model: Model, outputs: Iterable[str]) -> list[Node]:
    """The nodes that lead to these tensors, in the graph's order."""
    return needed_nodes(replace(model.graph, outputs=[ValueInfo(name) for name in outputs]))


def random_tensors(model: Model) -> set[str]:
    """The results of random operators, and all that is computed from them."""
    found: set[str] = set()
    for node in model.graph.nodes:
        if _draws(node, model) or not found.isdisjoint(reads(node)):
            found.update(filter(None, node.outputs))
    return found


def _draws(node: Node, model: Model) -> bool:
    function = model.functions.get((node.domain, node.op_type))
    bodies = [*subgraphs(node), *([function.body] if function else [])]
    may_train = node.op_type == "Dropout" and any(node.inputs[2:])
    return node.op_type in _RANDOM or may_train or any(_draws(inner, model) for body in bodies for inner in body.nodes)
