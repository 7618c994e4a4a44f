"""Executes a checkpoint's graph."""

from __future__ import annotations

import json

import numpy as np

from onnx_mx_import.checkpoint import Checkpoint
from onnx_mx_import.mxnet_runtime import import_mxnet, to_mxnet

from .fusion import drop_barriers
from .graph import Entry, parse
from .pool import Pool
from .settings import apply_settings
from .steps import make_steps
from .windows import expose_loops


class Engine:
    def __init__(self, checkpoint: Checkpoint) -> None:
        apply_settings()
        variables, outputs = parse(json.loads(checkpoint.symbol_json))
        params = checkpoint.arg_params | checkpoint.aux_params
        self._weights = {Entry(x): to_mxnet(params[x.name]) for x in variables if x.name in params}
        self._inputs = {x.name: Entry(x) for x in variables if x.name not in params}
        self._outputs = expose_loops(drop_barriers(outputs))
        shapes_repeat = all(isinstance(dim, int) for x in checkpoint.signature.inputs for dim in x.shape[1:])
        self._pool = Pool(import_mxnet())
        self._steps = make_steps(import_mxnet(), self._outputs, self._weights, self._pool, shapes_repeat)
        self._last_reader = {entry: step for step in self._steps for entry in step.inputs if entry not in self._outputs}

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Takes the data inputs by variable name. Raises MXNetError if the graph fails."""
        values = self._weights | {entry: to_mxnet(inputs[name]) for name, entry in self._inputs.items()}
        for step in self._steps:
            values.update(zip(step.outputs, step(values)))
            for entry in step.inputs:
                if self._last_reader.get(entry) is step:
                    values.pop(entry, None)
                    self._pool.release(entry)
        return [values[entry].asnumpy() for entry in self._outputs]
