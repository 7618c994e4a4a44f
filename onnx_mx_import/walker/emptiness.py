"""Keeps the junk that stands in for an empty tensor (see dims.Room) out of results that are not empty."""

from __future__ import annotations

from typing import Any

from op_translations.core import Builder, Dim, Tensor, dims
from op_translations.core.dims import Atom, Room


def guard_against_junk(b: Builder, inputs: list[Any], results: list[Any]) -> list[Any]:
    """Stop a run in which an input is empty but a result is not, unless the shapes rule that out."""
    suspects = [dim for x in inputs if isinstance(x, Tensor) for dim in x.shape if dims.may_be_empty(dim)]
    if not suspects:
        return results

    def guard(y: Any) -> Any:
        if not isinstance(y, Tensor) or not y.node:
            return y
        leaking = tuple(dim for dim in dict.fromkeys(suspects) if not _empties(dim, y))
        failed = ~b.has_elements(leaking) & b.has_elements(y.shape) if leaking else b.constant(False)
        return b.guard(y, failed, "an input is empty, which MXNet cannot compute with")

    return [guard(y) for y in results]


def _empties(dim: Dim, y: Tensor) -> bool:
    """Whether `y` is sure to be empty whenever `dim` is."""

    def size_without(size: Dim, room: Atom) -> Dim:
        return dims.logical(dims.substitute(size, lambda atom: 0 if atom == room else None))

    rooms = [atom for atom in dims.atoms(dim) if isinstance(atom, Room)]
    return dim in y.shape or all(any(size_without(size, room) == 0 for size in y.shape) for room in rooms)
