"""A program that runs on one window after another."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from onnx_mx_import.mxnet_runtime import import_mxnet

from ..crew import Task
from ..graph import Entry
from ..native import check, placeholder, upload, view
from ..program import Program
from .rows import Rows, fill_like_a_convolution


class Stage:
    """It takes windows of any size."""

    def __init__(self, program: Program, ctx: Any) -> None:
        self._program, self._ctx = program, ctx

    def __call__(self, values: dict[Entry, Any]) -> Task[None]:
        """Adds its results to `values`."""
        # Outside training, MXNet would change the shared weights to a layout that the next size may not use.
        with import_mxnet().autograd.train_mode():
            results = self._program([upload(values[entry], self._ctx) for entry in self._program.inputs])
        yield from _wait_for(results)
        values.update(zip(self._program.outputs, results))


class PlannedStage:
    """It takes windows of one size, in arrays that stay in place.

    `turns` are the changes of layout that it leaves out: of rows that it reads, and of planes that it gives.
    """

    def __init__(
        self,
        outputs: Sequence[Entry],
        given: Collection[Entry],
        weights: Mapping[Entry, Any],
        turns: Collection[Entry],
        ctx: Any,
    ) -> None:
        self._ctx = ctx
        self._planes = {entry: entry.source.inputs[0] for entry in outputs if entry in turns}
        computed = list(dict.fromkeys(self._planes.get(entry, entry) for entry in outputs))
        self._program = Program(computed, given, weights, ctx, planned=True, reuses_inputs=True)
        self._arguments: list[Any] = []
        self.windows: list[tuple[Entry, np.ndarray]] = []  # where each input from NumPy goes
        self._rows_in: list[Rows] = []
        self._rows_out: dict[Entry, Rows] = {}
        self._results: dict[Entry, Any] = {}
        self._start: Callable[[], None] | None = None

    def __call__(self, values: dict[Entry, Any]) -> Task[None]:
        """Adds its results to `values`, until the next call. The first call only sets up, and gives any values."""
        if self._start:
            yield from self._run(values)
        else:
            yield from self._set_up(values)
        values |= self._results | {entry: rows.values for entry, rows in self._rows_out.items()}

    def _run(self, values: Mapping[Entry, Any]) -> Task[None]:
        assert self._start
        for entry, window in self.windows:
            window[:] = values[entry]
        for rows in self._rows_in:
            rows.send()
        self._start()
        yield from _wait_for([*self._results.values(), *(x for rows in self._rows_out.values() for x in rows.fetch())])

    def _set_up(self, values: Mapping[Entry, Any]) -> Task[None]:
        for entry in self._program.inputs:
            self._arguments.append((yield from self._make_argument(entry, values)))
        shapes = self._program.result_shapes(self._arguments)
        self._rows_out = {entry: Rows(shapes[planes], self._ctx) for entry, planes in self._planes.items()}
        self._results = {entry: placeholder() for entry in self._program.outputs}
        self._results |= {self._planes[entry]: rows.planes for entry, rows in self._rows_out.items()}
        self._start = self._program.bind(self._arguments, list(self._results.values()))
        yield from self._run(values)
        for rows in self._rows_out.values():
            yield from rows.settle()

    def _make_argument(self, entry: Entry, values: Mapping[Entry, Any]) -> Task[Any]:
        if entry not in values:  # planes that are left to this stage to make
            source = entry.source.inputs[0]
            *_, length, channels = values[source].shape
            rows = Rows((1, channels, 1, length), self._ctx)
            fill_like_a_convolution(rows.planes)
            yield from rows.settle()
            self._rows_in.append(rows)
            self.windows.append((source, rows.values))
            return rows.planes
        if isinstance(values[entry], np.ndarray):
            array = upload(values[entry], self._ctx)
            self.windows.append((entry, view(array)))
            return array
        return values[entry]


def _wait_for(arrays: Sequence[Any]) -> Task[None]:
    yield arrays
    for array in arrays:
        check(array)
