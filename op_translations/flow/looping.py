"""Loops: unrolled if short, else `_foreach`, which works in Module, or as a last resort `_while_loop`."""

from __future__ import annotations

from collections.abc import Sequence

from op_translations.core import Builder, Dim, Tensor, UnsupportedError, control
from op_translations.core.dtypes import BOOL, INT64
from op_translations.flow.bodies import follows_from_shapes, is_inferable
from op_translations.flow.counting import as_counted
from op_translations.flow.forms import Value, leaves, with_leaves
from op_translations.flow.lists import Stack, TensorList
from op_translations.flow.tracing import Step, Trace, trace

FEW_STEPS = 8  # always unrolled, which folds constants and runs faster
MAX_UNROLLED = 128  # where `_foreach` cannot serve. Nested loops share both limits.
_ENDLESS = 2**31 - 1  # exporters write a huge trip count for none

_Outcome = tuple[Dim, list[Tensor], list[Tensor]]  # the dim of the steps, each step's rows, and the last states


def repeat(b: Builder, count: Dim | None, states: Sequence[Value], step: Step, go: Tensor | None = None) -> list[Value]:
    """Take `count` steps, or any number; but none unless the bool scalar `go` is set, and none after one says stop."""
    go = b.constant(True) if go is None else go
    if isinstance(count, int):
        count = None if count >= _ENDLESS else max(count, 0)
    if go.value is not None and not go.value:
        count, go = 0, b.constant(True)
    if go.dims is not None and count is not None:
        count, go = count * go.dims.item(), b.constant(True)
    if (results := _unroll(b, count, go, states, step, FEW_STEPS)) is not None:
        return results
    call = b.call
    try:
        # `_foreach` takes one step even for a count of 0.
        with b.only_if(b.constant(True) if count is None else b.from_dims(count) > 0):
            body = trace(b, count, states, step)
    except UnsupportedError:
        b.call = call
        if (results := _unroll(b, count, go, states, step, MAX_UNROLLED)) is None:
            raise
        return results
    rows = [x for x in body.appended.values() if not x.is_empty]
    if count is not None and b.extent(count) == 0:
        return _finish(b, states, body, (0, [], leaves(list(body.carried.values()))))
    if count is not None and _is_regular(count, go, body, rows):
        return _finish(b, states, body, _foreach(b, count, body, rows))
    if count is None and body.goes_on.value is None and (counted := as_counted(b, states, step, go)):
        count, step, go = counted
        return repeat(b, count, states, step, go)
    if (results := _unroll(b, count, go, states, step, MAX_UNROLLED)) is not None:
        return results
    return _finish(b, states, body, _while(b, count, go, body, rows))


def _unroll(
    b: Builder, count: Dim | None, go: Tensor, states: Sequence[Value], step: Step, limit: int
) -> list[Value] | None:
    """None unless the loop is known, when converting, to end within `limit` steps."""
    copies = b.copies
    steps = limit // copies if count is None else count
    if not isinstance(steps, int) or not 0 < steps <= limit // copies:
        return None
    b.copies *= steps
    try:
        for index in range(steps):
            if go.value is None:
                return None
            go, states = step(b.constant(index, INT64), states)
            if index + 1 == count or go.value is not None and not go.value:
                return list(states)
        return None
    finally:
        b.copies = copies


def _is_regular(count: Dim, go: Tensor, body: Trace, rows: list[Tensor]) -> bool:
    """Whether the inputs' shapes fix the number of steps and every shape in them."""
    never_stops = all(x.value is not None and x.value for x in (go, body.goes_on))
    has_fixed_shapes = not body.passage.free and is_inferable(body.scope, [*rows, *body.results])
    return never_stops and follows_from_shapes(count) and has_fixed_shapes


def _foreach(b: Builder, count: Dim, body: Trace, rows: list[Tensor]) -> _Outcome:
    steps, starts = b.extent(count), leaves(list(body.carried.values()))
    if not rows and not starts:
        return steps, [], []
    graph = b.subgraph(body.scope, [body.counter, *body.placeholders], [*rows, *body.results])
    stacked, ends = control.foreach_of(b, [b.arange(steps)], starts, graph)
    return steps, stacked, [b.where(b.has_elements((steps,)), end, start) for end, start in zip(ends, starts)]


def _while(b: Builder, count: Dim | None, go: Tensor, body: Trace, rows: list[Tensor]) -> _Outcome:
    def flag(go: Tensor, done: Tensor) -> Tensor:
        return go if count is None else go & (done < count)

    with b.inside(body.scope):
        done = body.counter + 1
        inputs = [b.variable("", (), BOOL), body.counter, *body.placeholders]
        graph = b.subgraph(body.scope, inputs, [*rows, flag(body.goes_on, done), done, *body.results])
    zero = b.constant(0, INT64)
    starts = [flag(go, zero), zero, *body.passage.send(b, leaves(list(body.carried.values())))]
    stores, (_, done, *ends) = control.while_loop(b, starts, [((), BOOL), ((), INT64), *body.passage.slots], graph)
    steps = b.extent(*b.read_dims(done, low=0))
    return steps, [b.take(store, b.arange(steps) + 1) for store in stores], body.passage.receive(b, ends)


def _finish(b: Builder, states: Sequence[Value], body: Trace, outcome: _Outcome) -> list[Value]:
    steps, stacked, ends = outcome
    results = dict(enumerate(states)) | dict(zip(body.carried, with_leaves(list(body.carried.values()), ends)))
    pending = iter(stacked)
    for i, x in body.appended.items():
        rows = b.empty((steps, *x.shape), x.dtype) if x.is_empty or steps == 0 else next(pending)
        earlier = states[i]
        assert isinstance(earlier, TensorList)
        results[i] = earlier + [Stack(b.flatten(rows, 0, 2))]
    return list(results.values())
