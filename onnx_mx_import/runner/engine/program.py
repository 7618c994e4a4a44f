"""A part of a graph, compiled by MXNet."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from onnx_mx_import.mxnet_runtime import import_mxnet

from . import native
from .graph import Entry, extract


class Program:
    """With `planned`, MXNet keeps memory and operator state for as long as the shapes stay the same.

    `reuses_inputs` says that each call brings the same arrays, so that MXNet can bind them once, like weights.
    """

    def __init__(
        self,
        outputs: Sequence[Entry],
        given: Collection[Entry],
        weights: Mapping[Entry, Any],
        ctx: Any,
        planned: bool = False,
        reuses_inputs: bool = False,
    ) -> None:
        mx = import_mxnet()
        text, entries = extract(outputs, given)
        symbol = mx.sym.load_json(json.dumps(text, ensure_ascii=False))  # MXNet reads no \u escapes
        if not entries:
            symbol = mx.sym.Group([*symbol, mx.sym.var("unused")])  # MXNet takes the device from an input
        inputs = [entries.get(name) for name in symbol.list_inputs()]
        self._symbol, self.outputs = symbol, list(outputs)
        self._arguments = [weights.get(entry) if entry else mx.nd.zeros(1, ctx) for entry in inputs]
        self._data = {index: entry for index, entry in enumerate(inputs) if entry and entry not in weights}
        self.inputs = list(self._data.values())
        flags = [
            ("static_alloc", planned),
            ("static_shape", planned),
            ("data_indices", [] if reuses_inputs else list(self._data)),
            ("param_indices", [index for index in range(len(inputs)) if reuses_inputs or index not in self._data]),
        ]
        try:
            self._op = mx.nd.CachedOp(symbol, flags)
        except mx.MXNetError:
            # An output has no gradient. Blocking it costs a copy, so that is not the first choice.
            self._op = mx.nd.CachedOp(mx.sym.Group([mx.sym.BlockGrad(output) for output in symbol]), flags)

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        results = self._op(*self._with_weights(values))
        return results[: len(self.outputs)] if isinstance(results, list) else [results]

    def result_shapes(self, values: Sequence[Any]) -> dict[Entry, tuple[int, ...]]:
        shapes = dict(zip(self._symbol.list_inputs(), (array.shape for array in self._with_weights(values))))
        return dict(zip(self.outputs, self._symbol.infer_shape(**shapes)[1]))

    def bind(self, values: Sequence[Any], results: Sequence[Any]) -> Callable[[], None]:
        """A call that starts the program on these arrays. It must be planned, and have an input."""
        return native.bind(self._op, self._with_weights(values), results)

    def _with_weights(self, values: Sequence[Any]) -> list[Any]:
        arguments = list(self._arguments)
        for index, value in zip(self._data, values):
            arguments[index] = value
        return arguments
