"""Runs a checkpoint's loop over windows from Python: fused, in planned memory, with windows that fit the signal."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from onnx_mx_import.passes.windows.marks import WINDOWING, Windowing

from .body import Body
from .cover import Window, cover
from .crew import Crew, Job, Task
from .graph import Entry, Operator, numbers, parse, readers, redirect
from .native import upload
from .pool import Pool
from .rows import convolutions_use_rows
from .turning import has_borders, turn_weight

# This many of the largest sizes are planned, each with its own copy of the weights. The others serve short signals.
PLANNED_SIZES = 3


def expose_loops(outputs: Sequence[Entry]) -> list[Entry]:
    """Bypasses the gathers around each loop, so that it reads and gives whole signals, (batch, time, channels)."""
    read_by = readers(outputs)
    joined: dict[Entry, Entry] = {}
    for entry in list(read_by):
        if WINDOWING in entry.source.attrs:
            for table in filter(None, read_by[entry]):
                joined.update((Entry(take), entry) for take in filter(None, read_by[Entry(table)]))
    for loop in {entry.source for entry in joined.values()}:
        for index in range(len(signals_of(loop))):
            loop.inputs[index] = loop.inputs[index].source.inputs[0].source.inputs[0]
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
        self._planned = self._plan.sizes[:PLANNED_SIZES]
        self._has_borders = has_borders(parse(loop.subgraphs[0])[1])
        self._weights: dict[Any, list[Any]] = {}  # by context
        self._bodies: dict[tuple[Any, int | None, bool], Body] = {}  # by context, window size and exactness

    def __call__(self, signals: Sequence[np.ndarray]) -> list[np.ndarray]:
        plan, (batch, length, _) = self._plan, signals[0].shape
        if not self._bodies:
            convolutions_use_rows()  # a worker cannot wait for the answer
            self._crew.on_each(lambda ctx: self._set_up(ctx, [x.shape[2] for x in signals]))
        joined = [
            self._pool.lend(y, (batch, reach.rate * length + reach.extra, channels))
            for y, reach, channels in zip(self.outputs, plan.reaches, plan.channels)
        ]
        count = len(self._crew.contexts)
        windows = cover(
            length,
            self._planned if length >= self._planned[-1] else plan.sizes,
            plan.overlap,
            count // math.gcd(count, batch),
        )
        mends_ends = self._has_borders and length >= self._planned[-1]

        def run_window(ctx: Any, window: Window, entry: int) -> Task[None]:
            body = self._body(ctx, window.size, exact=not mends_ends)
            results = yield from body([x[entry, window.start : window.end] for x in signals])
            for reach, result, whole in zip(plan.reaches, results, joined):
                first, last = (
                    edge * reach.rate + reach.extra - reach.wrong_after * (mends_ends or edge < length)
                    for edge in (window.covered, window.end)
                )
                first = max(first * (window.covered > 0), reach.wrong_before * mends_ends)
                offset = window.start * reach.rate
                whole[entry, first:last] = result[first - offset : last - offset]

        def run_ends(ctx: Any, entry: int) -> Task[None]:
            """One short window holds both ends of the signal."""
            ends = [np.concatenate([x[entry, : plan.shortest], x[entry, -plan.shortest :]]) for x in signals]
            results = yield from self._body(ctx, 2 * plan.shortest, exact=True)(ends)
            for reach, result, whole in zip(plan.reaches, results, joined):
                whole[entry, : reach.wrong_before] = result[: reach.wrong_before]
                whole[entry, whole.shape[1] - reach.wrong_after :] = result[len(result) - reach.wrong_after :]

        jobs: list[Job] = [
            partial(run_window, window=window, entry=entry) for window in windows for entry in range(batch)
        ]
        jobs += [partial(run_ends, entry=entry) for entry in range(batch * mends_ends)]
        self._crew.share(jobs)
        return joined

    def _set_up(self, ctx: Any, channels: list[int]) -> Task[None]:
        """The large sizes run once now, so that no later length adds much to the memory."""
        bodies = [(size, False) for size in self._planned] + [(2 * self._plan.shortest, True)] * self._has_borders
        # In opposite orders, the workers each build a part of the kernels that they share.
        for size, exact in bodies[:: -1 if ctx.device_id % 2 else 1]:
            yield from self._body(ctx, size, exact)([np.zeros((size, count), np.float32) for count in channels])

    def _body(self, ctx: Any, size: int, exact: bool) -> Body:
        exact &= self._has_borders
        planned = size == 2 * self._plan.shortest if exact else size in self._planned
        key = ctx, size if planned else None, exact
        if ctx not in self._weights:
            self._weights[ctx] = [upload(turn_weight(array), ctx) for array in self._params]
        if key not in self._bodies:
            self._bodies[key] = Body(self._loop, self._weights[ctx], ctx, planned, exact)
        return self._bodies[key]
