"""A program that runs on one window after another, on arrays that stay in place."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from onnx_mx_import.mxnet_runtime import import_mxnet

from ..crew import Task
from ..graph import Entry
from ..native import check, view
from ..program import Program
from .rows import Rows, fill_like_a_convolution


class Stage:
    """`turns` are the changes of layout that it leaves out: of rows that it reads, and of planes that it gives.

    Unless it is `planned`, it makes its arrays anew for each window, and has no turns.
    """

    def __init__(
        self,
        outputs: Sequence[Entry],
        given: Collection[Entry],
        weights: Mapping[Entry, Any],
        turns: Collection[Entry],
        ctx: Any,
        planned: bool,
    ) -> None:
        self._outputs, self._turns, self._ctx, self._planned = outputs, turns, ctx, planned
        computed = list(dict.fromkeys(map(self._unturned, outputs)))
        self._program = Program(computed, given, weights, ctx, planned=planned, reuses_inputs=planned)
        self._arguments: list[Any] = []
        self._windows: list[tuple[Entry, np.ndarray]] = []  # where each input from outside MXNet goes
        self._rows_in: list[Rows] = []
        self._rows_out: dict[Entry, Rows] = {}
        self._results: dict[Entry, Any] = {}
        self._given: dict[Entry, Any] = {}  # the results as later steps read them
        self._start: Callable[[], None] | None = None

    def __call__(self, values: dict[Entry, Any]) -> Task[None]:
        """Adds its results to `values`, where they last until the next call."""
        if not self._start:
            yield from self._make_arguments(values)
        for entry, window in self._windows:
            window[:] = values[entry]
        for rows in self._rows_in:
            rows.send()
        if not self._start:
            yield from self._make_results()
        if self._start:
            self._start()
        pending = [*self._results.values(), *(x for rows in self._rows_out.values() for x in rows.fetch())]
        yield pending
        for array in pending:
            check(array)
        values |= self._given

    def _unturned(self, entry: Entry) -> Entry:
        return entry.source.inputs[0] if entry in self._turns else entry

    def _make_arguments(self, values: Mapping[Entry, Any]) -> Task[None]:
        self._arguments, self._windows, self._rows_in = [], [], []
        for entry in self._program.inputs:
            source = entry if entry in values else self._unturned(entry)
            argument = value = values[source]
            if source != entry:
                rows = Rows((1, value.shape[3], 1, value.shape[2]), self._ctx)
                fill_like_a_convolution(rows.planes)
                yield from rows.settle()
                argument = rows.planes
                self._windows.append((source, rows.values))
                self._rows_in.append(rows)
            elif isinstance(value, np.ndarray):
                argument = import_mxnet().nd.empty(value.shape, self._ctx)
                self._windows.append((source, view(argument)))
            self._arguments.append(argument)

    def _make_results(self) -> Task[None]:
        """A first run gives the results' shapes, and a second one gives arrays of those shapes their layouts."""
        # Outside training, MXNet would change the shared weights to a layout that the next size may not use.
        with nullcontext() if self._planned else import_mxnet().autograd.train_mode():
            results = dict(zip(self._program.outputs, self._program(self._arguments)))
        yield list(results.values())
        turned = {entry: self._unturned(entry) for entry in self._outputs if entry in self._turns}
        self._rows_out = {entry: Rows(results[planes].shape, self._ctx) for entry, planes in turned.items()}
        self._results = results | {turned[entry]: rows.planes for entry, rows in self._rows_out.items()}
        start = self._program.bind(self._arguments, list(self._results.values())) if self._planned else None
        if start and turned:
            start()
            yield list(self._results.values())
            for rows in self._rows_out.values():
                yield from rows.settle()
        self._given = self._results | {entry: rows.values for entry, rows in self._rows_out.items()}
        self._start = start
