"""Runs a checkpoint's loop over windows from Python: fused, in planned memory, with windows that fit the signal."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from onnx_mx_import.passes.windows.marks import SAME_LENGTH, WINDOWING, Windowing

from ..crew import Crew, Task
from ..graph import Entry, Operator, numbers, parse, readers, redirect
from ..native import upload
from ..pool import Pool
from .body import Body
from .cover import Window, cover, cover_with_ends
from .padding import has_borders
from .rows import convolutions_use_rows
from .turning import turn_weight

MANY_WEIGHTS = 2**19


def expose_loops(outputs: Sequence[Entry]) -> list[Entry]:
    """Bypasses the gathers around each loop, so that it reads and gives whole signals, (batch, time, channels)."""
    read_by = readers(outputs)
    joined: dict[Entry, Entry] = {}
    for entry in list(read_by):
        if WINDOWING in entry.source.attrs:
            for table in filter(None, read_by[entry]):
                joined.update((Entry(take), entry) for take in filter(None, read_by[Entry(table)]))
    for loop in {entry.source for entry in joined.values()}:
        for index, windows in enumerate(signals_of(loop)):
            signal = windows.source.inputs[0].source.inputs[0]
            loop.inputs[index] = signal.source.inputs[0] if SAME_LENGTH in signal.source.attrs else signal
    return redirect(outputs, lambda entry: joined.get(entry, entry))


def signals_of(loop: Operator) -> list[Entry]:
    return loop.inputs[: len(numbers(loop.attrs["in_data_locs"]))]


class WindowLoop:
    def __init__(self, loop: Operator, params: Mapping[Entry, np.ndarray], pool: Pool, crew: Crew) -> None:
        self._loop, self._pool, self._crew = loop, pool, crew
        self._plan = Windowing.from_text(loop.attrs[WINDOWING])
        self.inputs = signals_of(loop)
        self.outputs = [Entry(loop, slot) for slot in range(len(self._plan.reaches))]
        self._params = [params[entry] for entry in loop.inputs[len(self.inputs) :]]
        if len(crew.contexts) == 1 and sum(array.size for array in self._params) > MANY_WEIGHTS:
            # Each size has its own copy of the weights, and a lone worker gains little from the middle one.
            del self._plan.sizes[1:-1]
        # Padding by mirrored or repeated samples is slow, so only the windows at the signal's ends do it.
        self._has_borders = has_borders(parse(loop.subgraphs[0])[1])
        self._kinds = [(size, False) for size in self._plan.sizes] + [(self._plan.sizes[-1], True)] * self._has_borders
        self._weights: dict[Any, list[Any]] = {}  # by context
        self._bodies: dict[tuple[Any, int | None, bool], Body] = {}  # by context, planned size and exactness
        self._is_set_up = False

    def __call__(self, signals: Sequence[np.ndarray]) -> list[np.ndarray]:
        batch, length, _ = signals[0].shape
        if any(x.shape[:2] != (batch, length) for x in signals):
            raise ValueError(f"Signals that are added or multiplied differ in length, before {self._loop.name}.")
        if not self._is_set_up:
            self._bodies.clear()  # those of an interrupted set-up
            convolutions_use_rows()  # a worker cannot wait for the answer
            self._crew.on_each(partial(self._set_up, [x.shape[2] for x in signals]))
            self._is_set_up, self._params = True, []
        joined = [
            self._pool.lend(y, (batch, reach.rate * length + reach.extra, channels))
            for y, reach, channels in zip(self.outputs, self._plan.reaches, self._plan.channels)
        ]
        self._crew.share(
            partial(self._run, window, [x[entry] for x in signals], [y[entry] for y in joined])
            for window in sorted(self._cover(batch, length), key=lambda window: -window.size)
            for entry in range(batch)
        )
        return joined

    def _cover(self, batch: int, length: int) -> list[Window]:
        count = len(self._crew.contexts)
        sizes = self._plan.sizes if length >= self._plan.sizes[-1] else self._plan.short_sizes
        choose = cover_with_ends if self._has_borders and length > self._plan.sizes[-1] else cover
        return choose(length, sizes, self._plan.overlap, count // math.gcd(count, batch))

    def _run(self, window: Window, signals: list[np.ndarray], joined: list[np.ndarray], ctx: Any) -> Task[None]:
        length = len(signals[0])
        exact = self._has_borders and (window.start == 0 or window.end == length)
        results = yield from self._body(ctx, window.size, exact)([x[window.start : window.end] for x in signals])
        for reach, result, whole in zip(self._plan.reaches, results, joined):
            first, last = (
                edge and edge * reach.rate + reach.extra - reach.wrong_after * (edge < length)
                for edge in (window.covered, window.end)
            )
            offset = window.start * reach.rate
            whole[first:last] = result[first - offset : last - offset]

    def _set_up(self, channels: list[int], ctx: Any) -> Task[None]:
        """Every planned body runs once now, so that no later length adds much to the memory."""
        self._weights[ctx] = [upload(turn_weight(array), ctx) for array in self._params]
        # In opposite orders, the workers each build a part of the kernels that they share.
        for size, exact in self._kinds[:: -1 if ctx.device_id % 2 else 1]:
            yield from self._body(ctx, size, exact)([np.zeros((size, count), np.float32) for count in channels])

    def _body(self, ctx: Any, size: int, exact: bool) -> Body:
        planned = (size, exact) in self._kinds
        key = ctx, size if planned else None, exact
        if key not in self._bodies:
            self._bodies[key] = Body(self._loop, self._weights[ctx], ctx, planned, exact)
        return self._bodies[key]
