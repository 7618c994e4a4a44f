"""MXNet's control-flow operators. A body has a scope of its own, and may read any tensor from outside."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from op_translations.core import dims, gradients
from op_translations.core.dims import Dim
from op_translations.core.dtypes import FLOAT32, INT64
from op_translations.core.errors import UnsupportedError
from op_translations.core.traversal import nodes_behind
from op_translations.core.values import Scope, Subgraph, Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

Tensors = Sequence[Tensor]
Slot: TypeAlias = "tuple[Sequence[Dim | None], np.dtype]"  # a shape, with None for what only the run knows

_ENDLESS = 2**31 - 1
_CHUNK = 32


def subgraph(b: Builder, scope: Scope, inputs: Tensors, outputs: Tensors) -> Subgraph:
    """Close a body that was built inside `scope`. MXNet needs it to use every placeholder."""
    with b.inside(scope):
        results = [b.materialize(b.after_checks(x)) for x in outputs]
        if b.trainable and inputs:
            # MXNet's backward pass fails unless the gradient of each output leads to an input.
            results = [gradients.tie(b, x, inputs[0]) for x in results]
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
    return foreach_of(b, sequences, states, b.subgraph(scope, [*items, *carried], [*outputs, *new_states]))


def foreach_of(b: Builder, sequences: Tensors, states: Tensors, body: Subgraph) -> tuple[list[Tensor], list[Tensor]]:
    """`foreach` of a body that is built already."""
    steps, outputs = sequences[0].shape[0], body.outputs[: len(body.outputs) - len(states)]
    results = [((steps, *(x.shape or (1,))), x.dtype) for x in outputs] + [(x.shape, x.dtype) for x in states]
    attrs = {"num_out_data": len(outputs), "num_outputs": len(results)}
    node = b.node("_foreach", [*sequences, *states], results, attrs, subgraphs=[body])
    stacked = [b.reshape(y, (steps, *x.shape)) for x, y in zip(outputs, node.outputs)]
    return stacked, node.outputs[len(outputs) :]


def by_doubling(b: Builder, count: Dim, state: Tensor, step: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """`state = step(distance, state)` for the distances 1, 2, 4, ... below `count`, and maybe a few larger ones."""
    distances = b.constant(2 ** np.arange(31), INT64)
    if isinstance(count, int):
        for index in range((count - 1).bit_length()):
            state = step(b.select(distances, 0, index), state)
        return state
    steps = sum(dims.is_positive(count - 16**k) for k in (2, 3, 4, 5)) * 4 + 8 + 7 * dims.is_positive(count - 2**24)
    _, (state,) = b.foreach([b.narrow(distances, 0, 0, steps)], [state], lambda d, s: ([], [step(d[0], s[0])]))
    return state


def while_loop(b: Builder, states: Tensors, slots: Sequence[Slot], body: Subgraph) -> tuple[list[Tensor], list[Tensor]]:
    """Run `body(*states) -> (*outputs, *states)` while the first state is set. It makes the graph dynamic.

    States may change shape. The outputs, which are no scalars, come stacked: one junk row, a row for each step, and
    then any number of junk rows.
    """
    outputs = body.outputs[: -len(states)]
    if b.trainable:
        if outputs or any(None in shape for shape, _ in slots):
            raise UnsupportedError(
                "MXNet has no gradient for a loop that gathers outputs or reshapes its states as its data decide",
                "convert the model without trainable=True, or give the loop a count that follows from shapes.",
            )
        # MXNet passes no gradient from step to step through a state whose first value needs none.
        sources = [*gradients.gate(b, body, states[0]), *(x for x in states if x.is_float)]
        states = [reduce(partial(gradients.tie, b), sources, x) for x in states]
    if not outputs:
        return [], _while_at_most(b, _ENDLESS, states, slots, body)
    # MXNet sets aside a row of output for each step that it may take. So an outer loop gathers runs of a few steps.
    store_slots = [((None, *x.shape), x.dtype) for x in outputs]
    with b.inside(Scope(b.scope)) as scope:
        body.scope.parent = scope
        carried, stores = ([b.variable("", *slot) for slot in group] for group in (slots, store_slots))
        results = _while_at_most(b, _CHUNK, carried, slots, body)
        grown = [b.op("Concat", pair, (None, *pair[0].shape[1:]), dim=0, num_args=2) for pair in zip(stores, results)]
    gather = b.subgraph(scope, [*carried, *stores], [*results[len(outputs) :], *grown])
    junk = [b.full((1, *x.shape), 0, x.dtype) for x in outputs]
    results = _while_at_most(b, _ENDLESS, [*states, *junk], [*slots, *store_slots], gather)
    return results[len(states) :], results[: len(states)]


def _while_at_most(b: Builder, limit: int, states: Tensors, slots: Sequence[Slot], body: Subgraph) -> list[Tensor]:
    rows = [((limit, *x.shape), x.dtype) for x in body.outputs[: -len(states)]]
    attrs = {"num_out_data": len(rows), "num_outputs": len(body.outputs), "max_iterations": limit}
    return b.node("_while_loop", states, [*rows, *slots], attrs, subgraphs=[_test(b, states[0]), body]).outputs


def cond(b: Builder, condition: Tensor, branches: Sequence[tuple[Scope, Tensors]], slots: Sequence[Slot]) -> Tensors:
    """Run only the first of two branches, each a scope with its outputs, or only the second. The graph gets dynamic."""
    flag = b.op("BlockGrad", [b.cast(condition, FLOAT32)])
    bodies = [_test(b, flag)]
    for (scope, outputs), runs in zip(branches, (condition, ~condition)):
        with b.inside(scope):
            placeholder = b.variable("", (), FLOAT32)  # MXNet crashes on a body without inputs
        bodies.append(b.subgraph(scope, [placeholder], outputs))
        if b.trainable:
            gradients.gate(b, bodies[-1], runs)
    return b.node("_cond", [flag], slots, {"num_outputs": len(slots)}, subgraphs=bodies).outputs


def _test(b: Builder, flag: Tensor) -> Subgraph:
    """The body that tells a node whether its first input is set."""
    with b.inside(Scope(b.scope)) as scope:
        placeholder = b.variable("", (), flag.dtype)
    return Subgraph(scope, [placeholder], [placeholder])


def inline(b: Builder, scope: Scope, outputs: Tensors) -> None:
    """Move what computes `outputs` from a scope just inside the current one into the current one."""
    for node in nodes_behind([*outputs, *scope.checks], within=scope):
        if node.scope is scope:
            node.scope = b.scope
            for body in node.subgraphs:
                body.scope.parent = b.scope
    b.scope.checks += scope.checks
