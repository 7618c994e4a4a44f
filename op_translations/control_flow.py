"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from op_translations.core import Body, Builder, Dim, Ints, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import INT64
from op_translations.flow.branching import branch
from op_translations.flow.lists import TensorList, resize, stack_items
from op_translations.flow.looping import MAX_UNROLLED, Step, repeat


@translates(
    "If",
    handles_empty=True,
    restrictions="Branches that differ in rank need a condition on sizes: the one for large sizes is converted, "
    "and a run that takes the other stops.",
)
def if_(b: Builder, condition: Tensor, *, then_branch: Body, else_branch: Body) -> list[Any]:
    return branch(b, b.reshape(condition, ()), then_branch, else_branch)


@translates(
    "Loop",
    handles_empty=True,
    restrictions=f"States keep their ranks, unless it has a constant count of at most {MAX_UNROLLED} steps. "
    "The body's condition counts even without a `cond` input, as in onnxruntime. "
    "With trainable=True, a loop whose count or end depends on data cannot have scan outputs or growing states.",
)
def loop(b: Builder, trip_count: Tensor | None, condition: Tensor | None, *states: Any, body: Body) -> list[Any]:
    def step(index: Tensor, states: Sequence[Any]) -> tuple[Tensor, Sequence[Any]]:
        go, *results = body(b.reshape(index, index_shape), b.full(go_shape, True, bool), *states)
        return b.reshape(go, ()), results

    index_shape, go_shape = ((1,) * rank for rank in body.input_ranks[:2])
    (count,) = (None,) if trip_count is None else b.read_dims(trip_count)
    go = None if condition is None else b.reshape(condition, ())
    return _scan(b, count, states, body.output_count - 1, step, go)


def _scan(
    b: Builder, count: Dim | None, states: Sequence[Any], results: int, step: Step, go: Tensor | None = None
) -> list[Any]:
    """A loop whose steps give `results` values: new states, and then outputs, which are stacked."""
    own = len(states)
    if results < own:
        raise InvalidModelError(f"its body must give back its {own} states")

    def collect(index: Tensor, values: Sequence[Any]) -> tuple[Tensor, list[Any]]:
        go, new = step(index, values[:own])
        return go, [*new[:own], *(outputs + [x] for outputs, x in zip(values[own:], new[own:]))]

    values: list[Any] = repeat(b, count, [*states, *[TensorList()] * (results - own)], collect, go)
    return [*values[:own], *(stack_items(b, outputs) for outputs in values[own:])]


@translates("Scan", since=9, handles_empty=True)
def scan(
    b: Builder,
    *inputs: Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[Tensor]:
    own = _state_count(inputs, num_scan_inputs)
    sequences = [b.move_axis(x, axis, 0) for x, axis in _each(inputs[own:], scan_input_axes)]
    length = _common_length(b, sequences)

    def step(index: Tensor, states: Sequence[Any]) -> tuple[Tensor, list[Any]]:
        rows = _rows(b, sequences, scan_input_directions, index, length - 1 - index)
        return b.constant(True), _advance(b, body, states, rows)

    results = _scan(b, length, inputs[:own], body.output_count, step)
    outputs = [b.flip(y, 0) if backward else y for y, backward in _each(results[own:], scan_output_directions)]
    return [*results[:own], *(b.move_axis(y, 0, axis) for y, axis in _each(outputs, scan_output_axes))]


@translates("Scan", since=8)
def scan_batches(
    b: Builder, lengths: Tensor | None, *inputs: Tensor, body: Body, num_scan_inputs: int, directions: Ints = ()
) -> list[Tensor]:
    """Each row of a batch is scanned alone. Steps past its length change no state, and give zeros."""
    own = _state_count(inputs, num_scan_inputs)
    longest = _common_length(b, [b.move_axis(x, 1, 0) for x in inputs[own:]])
    batch = _common_length(b, inputs if lengths is None else [lengths, *inputs])
    if lengths is not None:
        lengths = b.guard(lengths, (lengths < 0) | (lengths > longest), "a sequence length is out of range")

    def scan_row(row: Tensor, _: Sequence[Any]) -> tuple[Tensor, list[Any]]:
        values = [b.take(x, row) for x in inputs]
        length = b.from_dims(longest) if lengths is None else b.take(b.cast(lengths, INT64), row)

        def step(index: Tensor, states: Sequence[Any]) -> tuple[Tensor, list[Any]]:
            with b.only_if(counts := index < length):
                results = _advance(b, body, states, _rows(b, values[own:], directions, index, length - 1 - index))
            return b.constant(True), [b.where(counts, y, x) for y, x in zip(results, [*states, *[0] * len(results)])]

        return b.constant(True), _scan(b, longest, values[:own], body.output_count, step)

    return _scan(b, batch, [], body.output_count, scan_row)


def _advance(b: Builder, body: Body, states: Sequence[Tensor], rows: Sequence[Tensor]) -> list[Tensor]:
    """One step of a Scan. Its states must keep their shapes, and holding them to that keeps `Module` working."""
    results = body(*states, *rows)
    for slot, (new, old) in enumerate(zip(results, states)):
        if new.rank == old.rank and not any(map(dims.may_be_empty, new.shape + old.shape)):
            changes = b.not_equal(b.from_dims([x - y for x, y in zip(new.shape, old.shape)]), 0)
            results[slot] = b.reshape(b.guard(new, changes, "a state changes its shape"), old.shape)
    return results


def _state_count(inputs: Sequence[Tensor], num_scan_inputs: int) -> int:
    if not 1 <= num_scan_inputs <= len(inputs):
        raise InvalidModelError(f"it cannot scan {num_scan_inputs} of {len(inputs)} inputs")
    return len(inputs) - num_scan_inputs


def _each(tensors: Sequence[Tensor], settings: Ints) -> list[tuple[Tensor, int]]:
    if settings and len(settings) != len(tensors):
        raise InvalidModelError(f"{list(settings)} should have {len(tensors)} entries")
    return list(zip(tensors, settings or [0] * len(tensors)))


def _common_length(b: Builder, sequences: Sequence[Tensor]) -> Dim:
    lengths = [dims.logical(x.shape[0]) for x in sequences]
    length = reduce(dims.agree, lengths)
    for other in lengths:
        dims.meet(length, other)
    b.require(b.equal(b.from_dims(lengths), length), "its inputs differ in length")
    return length


def _rows(b: Builder, sequences: Sequence[Tensor], directions: Ints, forward: Tensor, backward: Tensor) -> list[Tensor]:
    # Even with no steps to take, the body is translated for the shapes of its outputs.
    return [
        b.take(resize(b, x, 0, x.shape[0] or 1), backward if direction else forward)
        for x, direction in _each(sequences, directions)
    ]
