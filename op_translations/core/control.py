"""MXNet's control-flow operators. A body is a Python function, which may read any tensor from outside."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from op_translations.core.traversal import nodes_behind
from op_translations.core.values import Scope, Subgraph, Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

Tensors = Sequence[Tensor]


def subgraph(b: Builder, scope: Scope, inputs: Tensors, outputs: Tensors) -> Subgraph:
    """Close a body that was built inside `scope`. MXNet needs it to use every placeholder."""
    with b.inside(scope):
        results = [b.materialize(x) for x in outputs]
        used = set(nodes_behind(results, within=scope))
        for placeholder in inputs:
            if placeholder.node not in used:
                results[0] = b.depend(results[0], placeholder)
    return Subgraph(scope, list(inputs), results)


def foreach(
    b: Builder, sequences: Tensors, states: Tensors, body: Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]
) -> tuple[list[Tensor], list[Tensor]]:
    """Run `body(items, states) -> (outputs, states)` along axis 0; give the stacked outputs and the last states.

    States keep their shapes, and the outputs' shapes are the same in every step. The graph stays inferable.
    """
    with b.inside(Scope(b.scope)) as scope:
        items = [b.variable("", x.shape[1:], x.dtype) for x in sequences]
        carried = [b.variable("", x.shape, x.dtype) for x in states]
        outputs, new_states = body(items, carried)
    graph = b.subgraph(scope, [*items, *carried], [*outputs, *new_states])
    steps = sequences[0].shape[0]
    results = [((steps, *(x.shape or (1,))), x.dtype) for x in outputs] + [(x.shape, x.dtype) for x in states]
    attrs = {"num_out_data": len(outputs), "num_outputs": len(results)}
    node = b.node("_foreach", [*sequences, *states], results, attrs, subgraphs=[graph])
    stacked = [b.reshape(y, (steps, *x.shape)) for x, y in zip(outputs, node.outputs)]
    return stacked, node.outputs[len(outputs) :]
