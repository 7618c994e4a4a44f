"""Executes a checkpoint's graph."""

from __future__ import annotations

import numpy as np

from onnx_mx_import.checkpoint import Checkpoint
from onnx_mx_import.mxnet_runtime import import_mxnet, to_mxnet


class Engine:
    def __init__(self, checkpoint: Checkpoint) -> None:
        mx = import_mxnet()
        symbol = mx.sym.load_json(checkpoint.symbol_json)
        self._names = symbol.list_inputs()
        self._params = {
            name: to_mxnet(array) for name, array in (checkpoint.arg_params | checkpoint.aux_params).items()
        }
        self._op = mx.nd.CachedOp(symbol)

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Takes the data inputs by variable name. Raises MXNetError if the graph fails."""
        arrays = self._params | {name: to_mxnet(array) for name, array in inputs.items()}
        outputs = self._op(*(arrays[name] for name in self._names))
        return [y.asnumpy() for y in (outputs if isinstance(outputs, list) else [outputs])]
