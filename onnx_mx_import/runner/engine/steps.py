"""Cuts a graph into the steps that the engine takes: loops over windows, and programs for what lies between."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnx_mx_import.passes.windows.marks import WINDOWING

from .crew import Crew
from .fusion import fuse
from .graph import Entry, operators_behind, readers
from .native import upload
from .pool import Pool
from .program import Program
from .windows import WindowLoop

Step = Program | WindowLoop

# MXNet cannot plan around these: their shapes depend on data, or they run a body.
UNPLANNED = frozenset(
    ("_npi_bincount", "_contrib_boolean_mask", "_npx_nonzero", "_npi_unique", "_npi_delete")
    + ("_cond", "_while_loop", "_foreach")
)
PRODUCTS = frozenset(("Convolution", "Deconvolution", "FullyConnected", "dot", "batch_dot", "RNN"))
FEW_OPERATORS = 32


def make_steps(
    outputs: Sequence[Entry], params: Mapping[Entry, np.ndarray], pool: Pool, shapes_repeat: bool
) -> tuple[list[Step], Step | None]:
    """`shapes_repeat` says that calls tend to have the same shapes. Fusion pays only then, as it redoes its set-up."""
    operators = operators_behind(outputs)
    if shapes_repeat and not any(x.op in UNPLANNED and WINDOWING not in x.attrs for x in operators):
        fuse(outputs, lambda conv: all(entry in params for entry in conv.inputs[1:]))
    read_by = readers(outputs)
    weights = {
        entry: upload(array)
        for entry, array in params.items()
        if any(reader and WINDOWING not in reader.attrs for reader in read_by.get(entry, ()))
    }
    produced: dict[Any, list[Entry]] = {}
    for entry in read_by:
        produced.setdefault(entry.source, []).append(entry)
    steps: list[Step] = []
    light: list[Step] = []
    ready: set[Entry] = set()

    def compute(targets: Sequence[Entry]) -> None:
        part = dict.fromkeys(x for x in operators_behind(targets, ready) if x.op != "null")
        leaving = [entry for x in part for entry in produced[x] if any(reader not in part for reader in read_by[entry])]
        if leaving:
            steps.append(Program(leaving, ready, weights, planned=not any(x.op in UNPLANNED for x in part)))
            if len(part) > FEW_OPERATORS or any(x.op in PRODUCTS or x.op in UNPLANNED for x in part):
                light[:] = []
            else:
                light.append(steps[-1])
            ready.update(leaving)

    for operator in operators:
        if WINDOWING in operator.attrs:
            loop = WindowLoop(operator, params, pool)
            compute(loop.inputs)
            steps.append(loop)
            light.append(loop)
            ready.update(loop.outputs)
    compute(outputs)
    loops = [step for step in light if isinstance(step, WindowLoop)]
    for loop in loops:
        loop.crew = Crew()
    return steps, light[0] if loops else None
