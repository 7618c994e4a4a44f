"""Cuts a graph into the steps that the engine takes: loops over windows, and programs for what lies between."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnx_mx_import.passes.windows.reach import Windowing

from .fusion import fuse
from .graph import Entry, operators_behind, readers
from .pool import Pool
from .program import Program
from .windows import WindowLoop

Step = Program | WindowLoop

# MXNet cannot plan around these: their shapes depend on data, or they run a body.
UNPLANNED = frozenset(
    ("_npi_bincount", "_contrib_boolean_mask", "_npx_nonzero", "_npi_unique", "_npi_delete")
    + ("_cond", "_while_loop", "_foreach")
)


def make_steps(
    mx: Any, outputs: Sequence[Entry], weights: Mapping[Entry, Any], pool: Pool, shapes_repeat: bool
) -> list[Step]:
    """`shapes_repeat` says that calls tend to have the same shapes. Fusion pays only then, as it redoes its set-up."""
    operators = operators_behind(outputs)
    if shapes_repeat and not any(x.op in UNPLANNED and Windowing.ATTRIBUTE not in x.attrs for x in operators):
        fuse(outputs, lambda conv: all(entry in weights for entry in conv.inputs[1:]))
    read_by = readers(outputs)
    produced: dict[Any, list[Entry]] = {}
    for entry in read_by:
        produced.setdefault(entry.source, []).append(entry)
    steps: list[Step] = []
    ready: set[Entry] = set()

    def compute(targets: Sequence[Entry]) -> None:
        part = dict.fromkeys(x for x in operators_behind(targets, ready) if x.op != "null")
        leaving = [entry for x in part for entry in produced[x] if any(reader not in part for reader in read_by[entry])]
        if leaving:
            steps.append(Program(mx, leaving, ready, weights, planned=not any(x.op in UNPLANNED for x in part)))
            ready.update(leaving)

    for operator in operators:
        if Windowing.ATTRIBUTE in operator.attrs:
            loop = WindowLoop(mx, operator, weights, pool)
            compute(loop.inputs)
            steps.append(loop)
            ready.update(loop.outputs)
    compute(outputs)
    return steps
