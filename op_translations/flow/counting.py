"""Finds the trip count of a `while i < n` loop, so that it can stay inferable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from op_translations.core import Builder, Dim, Tensor, UnsupportedError, dims
from op_translations.core.dims import Min, Symbol
from op_translations.core.dtypes import INT64
from op_translations.flow.bodies import follows_from_shapes
from op_translations.flow.forms import Value, is_visible
from op_translations.flow.tracing import Step, trace


@dataclass
class _Counter:
    position: int  # among the states
    start: Dim
    now: Dim = 0  # the symbol for it in the body
    stride: Dim | None = None


def _as_dim(b: Builder, x: Value) -> Dim | None:
    if isinstance(x, Tensor) and x.dtype == INT64 and x.size == 1 and not x.node:
        return b.read_dims(x)[0]
    return None


def as_counted(b: Builder, states: Sequence[Value], step: Step, go: Tensor) -> tuple[Dim, Step, Tensor] | None:
    """The same loop as a count, a step that never says stop, and the condition for starting, if shapes fix those."""
    counters = [_Counter(i, start) for i, x in enumerate(states) if (start := _as_dim(b, x)) is not None]
    conditions: list[Tensor] = []

    def probe(index: Tensor, states: Sequence[Value]) -> tuple[Tensor, Sequence[Value]]:
        states = list(states)
        for counter in counters:
            x = states[counter.position]
            assert isinstance(x, Tensor)
            (counter.now,) = b.read_dims(x)
            states[counter.position] = b.reshape(b.from_dims(counter.now), x.shape)
        goes_on, results = step(index, states)
        conditions.append(goes_on)
        for counter in counters:
            after = _as_dim(b, results[counter.position])
            counter.stride = None if after is None else after - counter.now
        return goes_on, results

    if not counters or go.node:
        return None
    call = b.call
    try:
        trace(b, None, states, probe)
    except UnsupportedError:
        b.call = call
        return None
    if conditions[-1].dims is None:
        return None
    for counter in counters:
        if (found := _count(b, conditions[-1].dims.item(), counter, go)) is not None:
            return found[0], _counted_step(b, step, counter), found[1]
    return None


def _count(b: Builder, condition: Dim, counter: _Counter, go: Tensor) -> tuple[Dim, Tensor] | None:
    symbol = dims.as_atom(counter.now)
    margin = _margin(condition)
    if margin is None or not isinstance(counter.stride, int) or not isinstance(symbol, Symbol):
        return None

    def margin_at(value: Dim) -> Dim:
        return dims.substitute(margin, lambda atom: value if atom == symbol else None)

    first, fall = margin_at(counter.start), margin - margin_at(counter.now + counter.stride)
    is_linear = isinstance(margin - margin_at(counter.now + 1), int)
    if not (
        is_linear and isinstance(fall, int) and fall > 0 and is_visible(first, b.scope) and follows_from_shapes(first)
    ):
        return None
    later = dims.ceil_divide(first, fall)
    if b.read_dims(go) == (dims.is_positive(first + fall),):  # the same test comes before the first step
        return later + 1, b.constant(True)
    return dims.maximum(later, 0) + 1, go


def _margin(condition: Dim) -> Dim | None:
    """The m for which the condition is m > 0."""
    minima = sorted((atom for atom in dims.atoms(condition) if isinstance(atom, Min)), key=lambda atom: len(atom.key))
    guesses = (sign * (atom.args[0] - atom.args[1]) + shift for atom in minima for sign in (1, -1) for shift in (0, 1))
    return next((margin for margin in guesses if dims.is_positive(margin) == condition), None)


def _counted_step(b: Builder, step: Step, counter: _Counter) -> Step:
    def counted(index: Tensor, states: Sequence[Value]) -> tuple[Tensor, Sequence[Value]]:
        states = list(states)
        x = states[counter.position]
        assert isinstance(x, Tensor) and counter.stride is not None
        states[counter.position] = b.reshape(index * counter.stride + counter.start, x.shape)
        return b.constant(True), step(index, states)[1]

    return counted
