"""Executes a checkpoint's graph."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from onnx_mx_import.checkpoint import Checkpoint

from . import native
from .fusion import drop_barriers
from .graph import Entry, parse
from .loops import expose_loops
from .pool import Pool
from .program import Program
from .settings import apply_settings
from .steps import make_phases


class Engine:
    def __init__(self, checkpoint: Checkpoint) -> None:
        apply_settings()
        native.end_team()
        variables, outputs = parse(json.loads(checkpoint.symbol_json))
        stored = checkpoint.arg_params | checkpoint.aux_params
        params = {Entry(x): stored[x.name] for x in variables if x.name in stored}
        self._inputs = {x.name: Entry(x) for x in variables if x.name not in stored}
        self._outputs = expose_loops(drop_barriers(outputs))
        self._constants = {entry: params[entry] for entry in self._outputs if entry in params}
        shapes_repeat = all(isinstance(dim, int) for x in checkpoint.signature.inputs for dim in x.shape[1:])
        self._pool = Pool()
        self._phases = make_phases(self._outputs, params, self._pool, shapes_repeat)
        steps = [step for phase in self._phases for step in phase.steps]
        self._last_reader = {entry: step for step in steps for entry in step.inputs if entry not in self._outputs}

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Takes the data inputs by variable name. Raises MXNetError if the graph fails."""
        values: dict[Entry, Any] = self._constants | {entry: inputs[name] for name, entry in self._inputs.items()}
        for crew, steps in self._phases:
            with crew.at_work():
                for step in steps:
                    ctx = crew.contexts[0] if isinstance(step, Program) else None
                    values.update(zip(step.outputs, step([_on(ctx, values[entry]) for entry in step.inputs])))
                    for entry in step.inputs:
                        if self._last_reader.get(entry) is step:
                            values.pop(entry, None)
                            self._pool.release(entry)
        results = []
        for entry in self._outputs:
            # Only what MXNet has just computed belongs to nobody else.
            values[entry] = values[entry].copy() if isinstance(values[entry], np.ndarray) else _on(None, values[entry])
            results.append(values[entry])
        return results


def _on(ctx: Any, array: Any) -> Any:
    """The array on an MXNet context, or in NumPy for None."""
    if not isinstance(array, np.ndarray):
        if array.context == ctx:
            return array
        array = native.view(array)
    return array if ctx is None else native.upload(array, ctx)
