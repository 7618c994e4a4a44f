"""Cuts a graph into the steps that the engine takes: loops over windows, and programs for what lies between."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from onnx_mx_import.passes.windows.marks import WINDOWING, Windowing

from .crew import Crew
from .fusion import fuse
from .graph import Entry, Operator, numbers, operators_behind, readers
from .loops import WindowLoop, signals_of
from .native import upload
from .pool import Pool
from .program import Program

# MXNet cannot plan around these: their shapes depend on data, or they run a body.
UNPLANNED = frozenset(
    ("_npi_bincount", "_contrib_boolean_mask", "_npx_nonzero", "_npi_unique", "_npi_delete")
    + ("_cond", "_while_loop", "_foreach")
)
# A program with one of these, or with more than a few operators, needs all the threads.
HEAVY = UNPLANNED | {"Convolution", "Deconvolution", "FullyConnected", "dot", "batch_dot", "RNN"}
FEW_OPERATORS = 32
SHORT_WINDOW = 192

Part = list[Operator]  # a loop alone, or what one program computes


class Transposition:
    """What lies before and after a vocoder's loops. NumPy is done before a thread of MXNet has woken."""

    def __init__(self, operator: Operator) -> None:
        self.inputs, self.outputs, self._axes = operator.inputs, [Entry(operator)], numbers(operator.attrs["axes"])

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [arrays[0].transpose(self._axes).copy()]


Step = Program | Transposition | WindowLoop


class Phase(NamedTuple):
    """Steps that one crew takes. Programs run on its first context."""

    crew: Crew
    steps: list[Step]


def make_phases(
    outputs: Sequence[Entry], params: Mapping[Entry, np.ndarray], pool: Pool, shapes_repeat: bool
) -> list[Phase]:
    """`shapes_repeat` says that calls tend to have the same shapes. Fusion pays only then, as it redoes its set-up."""
    if shapes_repeat and not any(x.op in UNPLANNED and WINDOWING not in x.attrs for x in operators_behind(outputs)):
        fuse(outputs, lambda conv: all(entry in params for entry in conv.inputs[1:]))
    read_by = readers(outputs)
    produced: dict[Operator, list[Entry]] = {}
    for entry in read_by:
        produced.setdefault(entry.source, []).append(entry)
    weights: dict[Any, dict[Entry, Any]] = {}  # by context
    last_crew = Crew()

    def make_step(part: Part, crew: Crew) -> Step:
        if _is_loop(part):
            return WindowLoop(part[0], params, pool, crew)
        if crew is last_crew and [x.op for x in part] == ["transpose"] and part[0].inputs[0] not in params:
            return Transposition(part[0])
        inside, ctx = set(part), crew.contexts[0]
        given = {entry for x in part for entry in x.inputs if entry.source not in inside}
        stored = weights.setdefault(ctx, {})
        stored |= {entry: upload(params[entry], ctx) for entry in given if entry in params and entry not in stored}
        leaving = [entry for x in part for entry in produced[x] if not inside.issuperset(read_by[entry])]
        return Program(leaving, given, stored, ctx, planned=not any(x.op in UNPLANNED for x in part))

    # Changing between one worker and several can take milliseconds, so only the last run of loops gets several.
    runs = [list(run) for _, run in groupby(_parts(outputs, produced), _is_heavy)]
    last = next((run for run in reversed(runs) if any(map(_is_loop, run))), None)
    while last and last is not runs[0] and any(map(_is_loop, last[1:])) and _is_short(last[0]):
        runs[runs.index(last) - 1].append(last.pop(0))
    crews = [last_crew if run is last else Crew(most=1) for run in runs]
    return [Phase(crew, [make_step(part, crew) for part in run]) for crew, run in zip(crews, runs)]


def _parts(outputs: Sequence[Entry], produced: Mapping[Operator, list[Entry]]) -> Iterator[Part]:
    """Each program computes only what the next loop needs."""
    ready: set[Entry] = set()
    for loop in [*(x for x in operators_behind(outputs) if WINDOWING in x.attrs), None]:
        before = [x for x in operators_behind(signals_of(loop) if loop else outputs, ready) if x.op != "null"]
        for part in filter(None, (before, [loop] if loop else [])):
            ready.update(entry for x in part for entry in produced[x])
            yield part


def _is_loop(part: Part) -> bool:
    return WINDOWING in part[0].attrs


def _is_short(part: Part) -> bool:
    """Such a part gains too little from several workers for their copies of its weights."""
    return not _is_loop(part) or Windowing.from_text(part[0].attrs[WINDOWING]).sizes[0] <= SHORT_WINDOW


def _is_heavy(part: Part) -> bool:
    return not _is_loop(part) and (len(part) > FEW_OPERATORS or any(x.op in HEAVY or x.subgraphs for x in part))
