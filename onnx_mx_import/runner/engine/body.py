"""The body of a loop over windows, as a program from rows of the signals to rows of the results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from onnx_mx_import.mxnet_runtime import to_mxnet
from onnx_mx_import.passes.windows.reach import Reach, Windowing

from .fusion import fuse
from .graph import Entry, Operator, numbers, parse
from .precision import settle_casts
from .program import Program

# A fused convolution keeps its own copy of its weights for each size. A larger one gains too little for that.
MOST_FUSED_WEIGHTS = 2**18


class Body:
    """With a `shape` of (lanes, window) it takes `samples` rows, and is fused and planned. Without, it takes any."""

    def __init__(
        self,
        mx: Any,
        loop: Operator,
        weights: Mapping[Entry, Any],
        plan: Windowing,
        shape: tuple[int, int] | None = None,
    ) -> None:
        variables, outputs = parse(loop.subgraphs[0])
        data, rest = ([variables[at] for at in numbers(loop.attrs[key])] for key in ("in_data_locs", "remain_locs"))
        self._weights = {Entry(x): weights[entry] for x, entry in zip(rest, loop.inputs[len(data) :])}
        self._inputs, self._channels = [Entry(x) for x in data], plan.channels
        self._lanes, window = shape or (1, 0)
        hop = window - plan.overlap
        self.samples = window + (self._lanes - 1) * hop
        outputs = settle_casts(mx, outputs, self._weights)
        if shape:
            fuse(outputs, self._may_fuse)
        if self._lanes > 1:
            self._inputs = [Entry(Operator("null", "")) for _ in data]
            index = self._index(hop * np.arange(self._lanes)[None, :, None] + np.arange(window))
            for variable, rows in zip(data, self._inputs):
                variable.op, variable.attrs, variable.inputs = "take", {}, [rows, index]
            outputs = [self._joined(*item, window, hop) for item in zip(outputs, plan.reaches, plan.channels)]
        self._program = Program(mx, outputs, (), self._weights, planned=bool(shape))

    def __call__(self, signals: list[Any]) -> list[Any]:
        if self._lanes > 1:
            return self._program(dict(zip(self._inputs, signals)))
        results = self._program({x: rows.reshape(1, 1, *rows.shape) for x, rows in zip(self._inputs, signals)})
        return [rows.reshape(-1, channels) for rows, channels in zip(results, self._channels)]

    def _may_fuse(self, conv: Operator) -> bool:
        weight = self._weights.get(conv.inputs[1])
        return weight is not None and weight.dtype == np.float32 and weight.size <= MOST_FUSED_WEIGHTS

    def _joined(self, lanes: Entry, reach: Reach, channels: int, window: int, hop: int) -> Entry:
        """The lanes' right samples, as if one long window had given them."""
        positions = np.arange(reach.rate * self.samples + reach.extra)
        owner = np.clip((positions - reach.wrong_before) // (hop * reach.rate), 0, self._lanes - 1)
        index = self._index(positions + owner * (reach.rate * (window - hop) + reach.extra))
        table = Operator("Reshape", "", {"shape": str((-1, channels))}, [lanes])
        return Entry(Operator("take", "", {}, [Entry(table), index]))

    def _index(self, array: np.ndarray) -> Entry:
        entry = Entry(Operator("null", ""))
        self._weights[entry] = to_mxnet(array.astype(np.int32))
        return entry
