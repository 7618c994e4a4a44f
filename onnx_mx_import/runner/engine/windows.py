"""Runs a checkpoint's loop over windows from Python: fused, in planned memory, with windows that fit the signal."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from onnx_mx_import.passes.windows.reach import Windowing

from .body import Body
from .graph import Entry, Operator, numbers, readers, redirect
from .pool import Pool
from .settings import thread_count

MOST_LANES = 8
# What one more window costs, as a share of the largest one's work.
WINDOW_COST = 0.05


def expose_loops(outputs: Sequence[Entry]) -> list[Entry]:
    """Bypasses the gathers around each loop, so that it reads and gives whole signals, (batch, time, channels)."""
    read_by = readers(outputs)
    joined: dict[Entry, Entry] = {}
    for entry in list(read_by):
        if Windowing.ATTRIBUTE in entry.source.attrs:
            for table in filter(None, read_by[entry]):
                joined.update((Entry(take), entry) for take in filter(None, read_by[Entry(table)]))
    for loop in {entry.source for entry in joined.values()}:
        for index in range(len(numbers(loop.attrs["in_data_locs"]))):
            loop.inputs[index] = loop.inputs[index].source.inputs[0].source.inputs[0]
    return redirect(outputs, lambda entry: joined.get(entry, entry))


def cover(length: int, sizes: Sequence[int], overlap: int) -> list[tuple[int, int]]:
    """The (start, size) of windows that cover a signal with the least work. `sizes` has the largest first."""
    fitting = [size for size in sizes if size <= length]
    if not fitting:
        return [(0, length)]

    def finish(rest: int) -> list[int]:
        """One window that is large enough, or the next smaller one and more."""
        options = [[size] for size in fitting if size >= rest][-1:]
        if smaller := next((size for size in fitting if size < rest), 0):
            options.append([smaller, *finish(rest - smaller + overlap)])
        return min(options, key=lambda option: sum(option) + len(option) * WINDOW_COST * sizes[0])

    hop = fitting[0] - overlap
    whole = max((length - fitting[0]) // hop, 0)
    windows, start = [], 0
    for size in [fitting[0]] * whole + finish(length - whole * hop):
        windows.append((min(start, length - size), size))
        start += size - overlap
    return windows


class WindowLoop:
    def __init__(self, mx: Any, loop: Operator, weights: Mapping[Entry, Any], pool: Pool) -> None:
        self._mx, self._loop, self._weights, self._pool = mx, loop, weights, pool
        self._plan = Windowing.from_text(loop.attrs[Windowing.ATTRIBUTE])
        self._bodies: dict[int, Body] = {}  # by the samples that they take
        self.inputs = loop.inputs[: len(numbers(loop.attrs["in_data_locs"]))]
        self.outputs = [Entry(loop, slot) for slot in range(len(self._plan.reaches))]

    def __call__(self, values: Mapping[Entry, Any]) -> list[Any]:
        batch, length, _ = values[self.inputs[0]].shape
        tables = [values[entry].reshape(batch * length, -1) for entry in self.inputs]
        if not self._bodies:
            self._set_up([table.shape[1] for table in tables])
        windows = cover(length, list(self._bodies), self._plan.overlap)
        totals = [reach.rate * length + reach.extra for reach in self._plan.reaches]
        joined = [self._pool.lend(y, batch * n, size) for y, n, size in zip(self.outputs, totals, self._plan.channels)]
        for entry in range(batch):
            done = [0] * len(totals)
            for start, size in windows:
                row = entry * length + start
                body = self._bodies.get(size) or self._any_size
                results = body([table._slice(row, row + size) for table in tables])
                for index, (reach, total) in enumerate(zip(self._plan.reaches, totals)):
                    first, last = done[index], (start + size) * reach.rate + reach.extra
                    done[index] = last = last if start + size == length else last - reach.wrong_after
                    right = results[index]._slice(first - start * reach.rate, last - start * reach.rate)
                    right.copyto(joined[index]._slice(entry * total + first, entry * total + last))
        return [table.reshape(batch, total, -1) for table, total in zip(joined, totals)]

    @cached_property
    def _any_size(self) -> Body:
        return Body(self._mx, self._loop, self._weights, self._plan)

    def _set_up(self, channels: list[int]) -> None:
        """Every size runs once now, so that no later length adds to the memory."""
        threads, sizes = thread_count(), self._plan.sizes
        lanes = min(threads // math.gcd(threads, self._plan.tasks), MOST_LANES)
        bodies = {}
        for shape in dict.fromkeys([*((lanes, size) for size in sizes), (1, sizes[-1])]):
            body = Body(self._mx, self._loop, self._weights, self._plan, shape)
            body([self._mx.nd.zeros((body.samples, count)) for count in channels])
            bodies[body.samples] = body
        self._bodies = bodies
