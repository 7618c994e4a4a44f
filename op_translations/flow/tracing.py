"""Translates a loop's body for all steps at once: again and again, until its states come out as they went in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from op_translations.core import Builder, Dim, Tensor, dims
from op_translations.core.dtypes import INT64
from op_translations.core.values import Scope
from op_translations.flow.bodies import follows_from_shapes
from op_translations.flow.forms import Value, conform, form, is_visible, leaves, with_leaves
from op_translations.flow.lists import TensorList, Unread, WasRead, pack
from op_translations.flow.passage import Passage

# From the step's number and the states, whether to go on and the new states.
Step = Callable[[Tensor, Sequence[Value]], tuple[Tensor, Sequence[Value]]]


@dataclass
class Trace:
    """States are keyed by their position. A list that the body only appends to is not carried from step to step."""

    scope: Scope
    passage: Passage
    carried: dict[int, Value]  # as they start
    counter: Tensor  # a placeholder
    placeholders: list[Tensor]
    goes_on: Tensor
    results: list[Tensor]  # one for each placeholder
    appended: dict[int, Tensor]  # the rows that one step adds


def trace(b: Builder, count: Dim | None, states: Sequence[Value], step: Step) -> Trace:
    outer, call = b.scope, b.call
    unread = {i: Unread() for i, x in enumerate(states) if isinstance(x, TensorList)}
    starts, passage = list(states), None
    while True:
        carried = {i: x for i, x in enumerate(starts) if i not in unread}
        values = list(carried.values())
        passage = passage or Passage.of(leaves(values), outer)
        with b.inside(Scope(outer)) as scope:
            counter = b.variable("", (), INT64)
            placeholders = [b.variable("", *slot) for slot in passage.slots]
            inputs = dict(zip(carried, with_leaves(values, passage.receive(b, placeholders))))
            inputs |= {i: TensorList((part,)) for i, part in unread.items()}
            try:
                goes_on, outputs = step(_index(b, counter, count), [inputs[i] for i in range(len(states))])
                appended = {i: _appended(b, outputs[i], part, outer) for i, part in unread.items()}
                results = [conform(b, outputs[i], x, outer) for i, x in carried.items()]
            except WasRead as read:
                if read.part not in unread.values():
                    raise
                unread = {i: part for i, part in unread.items() if part is not read.part}
                b.call, passage = call, None
                continue
        if list(map(form, results)) != list(map(form, values)):
            for i, result in zip(carried, results):
                starts[i] = conform(b, starts[i], result, outer)
            passage = None
        elif (wider := passage.widened(leaves(results), outer)) != passage:
            passage = wider
        else:
            with b.inside(scope):
                sent = passage.send(b, leaves(results))
            rows = {i: x for i, x in appended.items() if x is not None}
            return Trace(scope, passage, carried, counter, placeholders, goes_on, sent, rows)


def _index(b: Builder, counter: Tensor, count: Dim | None) -> Tensor:
    """The step's number as a dim that is known to be below `count`, so that x[i : i + 1] has a fixed shape."""
    (index,) = b.read_dims(counter, low=0)
    if count is not None and follows_from_shapes(count):
        index = dims.minimum(index, dims.maximum(count - 1, 0))
    return b.from_dims(index)


def _appended(b: Builder, result: Value, earlier: Unread, outer: Scope) -> Tensor | None:
    """What a step adds to a list, if that is all that it does and it has the same shape in every step."""
    if not isinstance(result, TensorList) or not result.parts or result.parts[0] is not earlier:
        raise WasRead(earlier)
    if len(result.parts) == 1:
        return None
    added = pack(b, TensorList(result.parts[1:]))
    if added.sizes or not all(is_visible(dim, outer) for dim in added.rows.shape):
        raise WasRead(earlier)
    return added.rows
