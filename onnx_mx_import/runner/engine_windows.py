"""Runs a checkpoint's loop over windows from Python: fused, in planned memory, with windows that fit the signal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnx_mx_import.passes.windows.reach import Windowing

from .engine_fusion import fuse
from .engine_graph import Entry, Operator, numbers, parse, readers
from .engine_program import Program

# A fused convolution keeps its own copy of its weights for each window size. A larger one gains too little for that.
MOST_FUSED_WEIGHTS = 2**18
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
    for operator in {reader for found in read_by.values() for reader in found if reader}:
        operator.inputs = [joined.get(entry, entry) for entry in operator.inputs]
    return [joined.get(entry, entry) for entry in outputs]


def cover(length: int, sizes: Sequence[int], overlap: int) -> list[tuple[int, int]]:
    """The (start, size) of windows that cover a signal with the least work. `sizes` has the largest first."""
    fitting = [size for size in sizes if size <= length]
    if not fitting:
        return [(0, length)]

    def finish(rest: int, choices: list[int]) -> list[int]:
        options = [
            [size] if size >= rest else [size, *finish(rest - size + overlap, choices[index:])]
            for index, size in enumerate(choices)
        ]
        return min(options, key=lambda option: sum(option) + len(option) * WINDOW_COST * sizes[0])

    hop = fitting[0] - overlap
    whole = max((length - fitting[0]) // hop, 0)
    windows, start = [], 0
    for size in [fitting[0]] * whole + finish(length - whole * hop, fitting):
        windows.append((min(start, length - size), size))
        start += size - overlap
    return windows


class WindowLoop:
    def __init__(self, mx: Any, loop: Operator, weights: Mapping[Entry, Any]) -> None:
        self._mx, self._loop, self._weights = mx, loop, weights
        self._plan = Windowing.from_text(loop.attrs[Windowing.ATTRIBUTE])
        self._overlap = max(reach.overlap for reach in self._plan.reaches)
        self._bodies: dict[int | None, _Body] = {}  # None takes the signals that are shorter than every window
        self.inputs = loop.inputs[: len(numbers(loop.attrs["in_data_locs"]))]
        self.outputs = [Entry(loop, slot) for slot in range(len(self._plan.reaches))]

    def __call__(self, values: Mapping[Entry, Any]) -> list[Any]:
        signals = [values[entry] for entry in self.inputs]
        batch, length, _ = signals[0].shape
        windows = cover(length, self._plan.sizes, self._overlap)
        tables = [signal.reshape(batch * length, -1) for signal in signals]
        if len(windows) == batch == 1:
            return [y.reshape(1, *y.shape[2:]) for y in self._run(tables, 0, length)]
        totals = [reach.rate * length + reach.extra for reach in self._plan.reaches]
        joined = [self._mx.nd.empty((batch * total, size)) for total, size in zip(totals, self._plan.channels)]
        for entry in range(batch):
            done = [0] * len(totals)
            for start, size in windows:
                results = self._run(tables, entry * length + start, size)
                for index, (reach, total) in enumerate(zip(self._plan.reaches, totals)):
                    first, last = done[index], (start + size) * reach.rate + reach.extra
                    done[index] = last = last if start + size == length else last - reach.wrong_after
                    rows = results[index].reshape(-1, self._plan.channels[index])
                    right = rows._slice(first - start * reach.rate, last - start * reach.rate)
                    right.copyto(joined[index]._slice(entry * total + first, entry * total + last))
        return [table.reshape(batch, total, -1) for table, total in zip(joined, totals)]

    def _run(self, tables: list[Any], start: int, size: int) -> list[Any]:
        if not self._bodies:
            self._set_up([table.shape[1] for table in tables])
        body = self._bodies.get(size, self._bodies[None])
        return body([table._slice(start, start + size).reshape(1, 1, size, -1) for table in tables])

    def _set_up(self, channels: list[int]) -> None:
        """Every size runs once now, so that no later length adds to the memory."""
        bodies = {size: _Body(self._mx, self._loop, self._weights, bool(size)) for size in (*self._plan.sizes, None)}
        for size in self._plan.sizes:
            bodies[size]([self._mx.nd.zeros((1, 1, size, count)) for count in channels])
        self._bodies = bodies


class _Body:
    def __init__(self, mx: Any, loop: Operator, weights: Mapping[Entry, Any], planned: bool) -> None:
        variables, outputs = parse(loop.subgraphs[0])
        data, rest = (
            [Entry(variables[at]) for at in numbers(loop.attrs[key])] for key in ("in_data_locs", "remain_locs")
        )
        own = {variable: weights[entry] for variable, entry in zip(rest, loop.inputs[len(data) :])}
        if planned:
            fuse(outputs, lambda conv: conv.inputs[1] in own and own[conv.inputs[1]].size <= MOST_FUSED_WEIGHTS)
        self._data, self._program = data, Program(mx, outputs, (), own, planned)

    def __call__(self, windows: list[Any]) -> list[Any]:
        return self._program(dict(zip(self._data, windows)))
