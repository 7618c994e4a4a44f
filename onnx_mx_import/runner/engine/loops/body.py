"""The body of a loop over windows, as steps from rows of the signals to rows of the results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_mx_import.passes.windows.layers import BLOCK, SMALL_BLOCK
from onnx_mx_import.passes.windows.marks import TO_PLANES, TO_ROWS

from ..crew import Task
from ..fusion import copy_weights, fuse
from ..graph import Entry, Operator, numbers, operators_behind, parse, readers
from ..native import view
from ..program import Program
from .folding import fold_constants
from .padding import pad_with_zeros, spell_out_pads
from .precision import settle_casts
from .row_operators import compute_on_rows, is_free_turn, prefer_rows, works_on_rows
from .rows import convolutions_use_rows
from .stage import PlannedStage, Stage
from .turning import turn_body

Step = Stage | PlannedStage | Operator


class Body:
    """A `planned` one takes windows of one size only. Unless `exact`, it may be wrong at the signal's own ends too.

    `weights` are the loop's, on the context.
    """

    def __init__(self, loop: Operator, weights: Sequence[Any], ctx: Any, planned: bool, exact: bool) -> None:
        self._ctx, self._planned = ctx, planned
        variables, outputs = parse(loop.subgraphs[0])
        self._inputs, stored = (
            [Entry(variables[at]) for at in numbers(loop.attrs[key])] for key in ("in_data_locs", "remain_locs")
        )
        self._weights = dict(zip(stored, weights))
        outputs = fold_constants(settle_casts(turn_body(outputs)), self._weights, ctx)
        if not exact:
            pad_with_zeros(outputs)
        spell_out_pads(outputs, self._weights, ctx)
        turns_freely = planned and convolutions_use_rows()
        self._outputs = prefer_rows(outputs) if turns_freely else outputs
        if planned:
            fuse(self._outputs, self._may_fuse)
            copy_weights(self._outputs)  # their best layout depends on the window's size
        self._steps = self._make_steps(turns_freely)
        self._windows: dict[Entry, np.ndarray] = {}  # a result that is put there needs no copy

    def __call__(self, signals: Sequence[np.ndarray]) -> Task[list[np.ndarray]]:
        """The results last until the next call. A planned body's first call only sets it up."""
        values: dict[Entry, Any] = {entry: x[None, None] for entry, x in zip(self._inputs, signals)}
        for step in self._steps:
            if isinstance(step, Operator):
                values[Entry(step)] = compute_on_rows(
                    step, [values[x] for x in step.inputs], self._windows.get(Entry(step))
                )
            else:
                yield from step(values)
        if not self._windows:
            self._windows = dict(pair for x in self._steps if isinstance(x, PlannedStage) for pair in x.windows)
        return [(x if isinstance(x, np.ndarray) else view(x))[0, 0] for x in map(values.get, self._outputs)]

    def _may_fuse(self, conv: Operator) -> bool:
        """The kernel for odd numbers of channels is forty times as slow with anything fused."""
        filters, channels, *_ = self._weights[conv.inputs[1]].shape
        reads_any_number = convolutions_use_rows() and channels > BLOCK
        return not filters % SMALL_BLOCK and (reads_any_number or not channels % SMALL_BLOCK)

    def _make_steps(self, turns_freely: bool) -> list[Step]:
        """A stage ends at a free change to rows. NumPy then works on those, until the next stage takes them in."""
        in_numpy, turns = set(self._inputs), set()
        level: dict[Entry, int] = {}  # how many stages must have run before the entry is there
        between: dict[int, list[Operator]] = defaultdict(list)
        stages: dict[int, list[Entry]] = defaultdict(list)
        for x in operators_behind(self._outputs):
            entry = Entry(x)
            level[entry] = max(map(level.__getitem__, x.inputs), default=0)
            if not x.inputs:
                continue
            if works_on_rows(x) and in_numpy.issuperset(x.inputs):
                in_numpy.add(entry)
                between[level[entry]].append(x)
            elif turns_freely and is_free_turn(x, TO_PLANES) and x.inputs[0] in in_numpy:
                turns.add(entry)
            else:
                stages[level[entry]].append(entry)
                if turns_freely and is_free_turn(x, TO_ROWS):
                    turns.add(entry)
                    in_numpy.add(entry)
                    level[entry] += 1
        read_by = readers(self._outputs)
        steps: list[Step] = []
        for index in sorted({*between, *stages}):
            steps += between[index]
            inside = {entry.source for entry in stages[index]}
            if leaving := [entry for entry in stages[index] if not inside.issuperset(read_by[entry])]:
                given = level.keys() - stages[index]
                if self._planned:
                    steps.append(PlannedStage(leaving, given, self._weights, turns, self._ctx))
                else:
                    steps.append(Stage(Program(leaving, given, self._weights, self._ctx), self._ctx))
        return steps
