"""The body of a loop over windows, as programs from rows of the signals to rows of the results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnx_mx_import.mxnet_runtime import import_mxnet
from onnx_mx_import.passes.windows.layers import BLOCK, SMALL_BLOCK
from onnx_mx_import.passes.windows.marks import PRODUCT, TO_PLANES, TO_ROWS, ZEROS

from .crew import Task
from .folding import fold_constants
from .fusion import copy_weights, fuse
from .graph import Entry, Operator, numbers, operators_behind, parse, readers
from .native import view
from .precision import settle_casts
from .rows import convolutions_use_rows, fill_like_a_convolution
from .stage import Stage
from .turning import pad_with_zeros, prefer_rows, spell_out_pads, turn_body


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
        outputs = turn_body(outputs)
        if not exact:
            pad_with_zeros(outputs)
        spell_out_pads(outputs, self._shape_of, self._zeros, convolutions_use_rows())
        outputs = fold_constants(settle_casts(outputs), self._weights, ctx)
        copies_turn = planned and convolutions_use_rows()
        self._outputs = prefer_rows(outputs) if copies_turn else outputs
        if planned:
            fuse(self._outputs, self._may_fuse)
            copy_weights(self._outputs)  # their best layout depends on the window's size
        self._steps = self._make_steps(copies_turn)

    def __call__(self, signals: Sequence[np.ndarray]) -> Task[list[np.ndarray]]:
        """The results last until the next call."""
        values: dict[Entry, Any] = {entry: x[None, None] for entry, x in zip(self._inputs, signals)}
        for step in self._steps:
            if isinstance(step, Stage):
                yield from step(values)
            else:
                values[Entry(step)] = _on_rows(step, *(values[entry] for entry in step.inputs))
        return [(x if isinstance(x, np.ndarray) else view(x))[0, 0] for x in map(values.get, self._outputs)]

    def _make_steps(self, copies_turn: bool) -> list[Stage | Operator]:
        """Rows that lie outside MXNet are cropped and regrouped as views, so a stage ends at each change to rows."""
        outside, turns = set(self._inputs), set()
        level: dict[Operator, int] = {}
        views: dict[int, list[Operator]] = defaultdict(list)
        parts: dict[int, list[Entry]] = defaultdict(list)
        for x in operators_behind(self._outputs):
            level[x] = max(
                (level[entry.source] + (entry in turns and entry in outside) for entry in x.inputs), default=0
            )
            if not x.inputs:
                continue
            if outside.issuperset(x.inputs) and (
                x.op in ("Reshape", "slice_axis") or PRODUCT in x.attrs or ZEROS in x.attrs
            ):
                outside.add(Entry(x))
                views[level[x]].append(x)
            elif x.inputs[0] in outside and copies_turn and TO_PLANES in x.attrs:
                turns.add(Entry(x))
            else:
                parts[level[x]].append(Entry(x))
                if copies_turn and TO_ROWS in x.attrs:
                    turns.add(Entry(x))
                    outside.add(Entry(x))
        read_by, known = readers(self._outputs), set(map(Entry, level))
        steps: list[Stage | Operator] = []
        for index in sorted({*views, *parts}):
            steps += views[index]
            inside = {entry.source for entry in parts[index]}
            if leaving := [entry for entry in parts[index] if not inside.issuperset(read_by[entry])]:
                steps.append(
                    Stage(leaving, known.difference(parts[index]), self._weights, turns, self._ctx, self._planned)
                )
        return steps

    def _shape_of(self, weight: Entry) -> Sequence[int]:
        return self._weights[weight].shape if weight in self._weights else self._shape_of(weight.source.inputs[0])

    def _zeros(self, channels: int, width: int) -> Entry:
        entry, zeros = Entry(Operator("null", "")), import_mxnet().nd.zeros((1, channels, 1, width), self._ctx)
        if not channels % SMALL_BLOCK:
            fill_like_a_convolution(zeros)
        self._weights[entry] = zeros
        return entry

    def _may_fuse(self, conv: Operator) -> bool:
        """The kernel for odd numbers of channels is forty times as slow with anything fused."""
        filters, channels, *_ = self._weights[conv.inputs[1]].shape
        return not filters % SMALL_BLOCK and (
            not channels % SMALL_BLOCK or (convolutions_use_rows() and channels > BLOCK)
        )


def _on_rows(operator: Operator, rows: np.ndarray, *others: np.ndarray) -> np.ndarray:
    if PRODUCT in operator.attrs:
        with np.errstate(all="ignore"):
            return rows * others[0]
    if ZEROS in operator.attrs:
        before, after = (np.zeros((1, 1, width, rows.shape[3]), rows.dtype) for width in numbers(operator.attrs[ZEROS]))
        return np.concatenate([before, rows, after], axis=2)
    if operator.op == "Reshape":
        return rows.reshape(1, 1, -1, numbers(operator.attrs["shape"])[-1])
    axis, begin, end = (_number(operator.attrs.get(key, "None")) for key in ("axis", "begin", "end"))
    cropped = rows[(slice(None),) * axis + (slice(begin, end),)]
    if not cropped.size:
        raise ValueError("a signal is too short to crop")
    return cropped


def _number(text: str) -> Any:
    return None if text == "None" else int(text)
