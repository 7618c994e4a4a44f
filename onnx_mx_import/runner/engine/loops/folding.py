"""Computes once what depends on no input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..graph import Entry, Operator, operators_behind, readers, redirect
from ..program import Program


def fold_constants(outputs: Sequence[Entry], weights: dict[Entry, Any], ctx: Any) -> list[Entry]:
    """Adds the results to `weights`, in whatever layout they come. Gives the outputs."""
    constant: set[Operator] = {entry.source for entry in weights}
    for operator in operators_behind(outputs):
        if operator.inputs and all(entry.source in constant for entry in operator.inputs):
            constant.add(operator)
    results = {
        entry: Entry(Operator("null", ""))
        for entry, read_by in readers(outputs).items()
        if entry.source in constant and entry not in weights and not constant.issuperset(read_by)
    }
    if results:
        weights.update(zip(results.values(), Program(list(results), (), weights, ctx)([])))
    return redirect(outputs, lambda entry: results.get(entry, entry))
