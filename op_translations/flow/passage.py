"""Carries tensors into or out of a body when their shapes depend on the path taken."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from op_translations.core import Builder, Dim, Tensor, dims
from op_translations.core.control import Slot
from op_translations.core.dtypes import INT64
from op_translations.core.values import Scope
from op_translations.flow.forms import is_visible
from op_translations.flow.lists import resize


@dataclass(frozen=True)
class Free:
    """A dim that differs between paths. Axes that agree on every path share one."""

    number: int
    may_be_empty: bool  # then its size travels beside the tensors, as MXNet holds at least one entry


@dataclass(frozen=True)
class Passage:
    shapes: tuple[tuple[Dim | Free, ...], ...]
    dtypes: tuple[np.dtype, ...]

    @staticmethod
    def of(tensors: Sequence[Tensor], outer: Scope) -> Passage:
        exact = Passage(tuple(x.shape for x in tensors), tuple(x.dtype for x in tensors))
        return exact.widened(tensors, outer)

    def widened(self, tensors: Sequence[Tensor], outer: Scope) -> Passage:
        """A passage that these tensors fit through as well."""
        free: dict[Hashable, Free] = {}

        def cover(old: Dim | Free, new: Dim) -> Dim | Free:
            if old == new != 0 and is_visible(new, outer):
                return new
            if not isinstance(old, Free):
                dims.meet(old, new)
            return free.setdefault((old, new), Free(len(free), may_be_empty(old) or may_be_empty(new)))

        return Passage(tuple(tuple(map(cover, shape, x.shape)) for shape, x in zip(self.shapes, tensors)), self.dtypes)

    @property
    def free(self) -> list[Free]:
        return list(dict.fromkeys(dim for shape in self.shapes for dim in shape if isinstance(dim, Free)))

    @property
    def slots(self) -> list[Slot]:
        """What `send` gives and `receive` takes."""
        shapes = [[None if isinstance(dim, Free) else dim for dim in shape] for shape in self.shapes]
        return [*zip(shapes, self.dtypes), *(((), INT64) for dim in self.free if dim.may_be_empty)]

    def send(self, b: Builder, tensors: Sequence[Tensor]) -> list[Tensor]:
        sizes: dict[Free, Dim] = {}
        sent = []
        for shape, x in zip(self.shapes, tensors):
            for axis, dim in enumerate(shape):
                if isinstance(dim, Free) and dim.may_be_empty:
                    size = sizes.setdefault(dim, dims.logical(x.shape[axis]))
                    if may_be_empty(x.shape[axis]) and not isinstance(dims.as_atom(x.shape[axis]), dims.Room):
                        x = resize(b, x, axis, dims.maximum(size, 1))
            sent.append(x)
        return [*sent, *map(b.dim_value, sizes.values())]

    def receive(self, b: Builder, received: Sequence[Tensor]) -> list[Tensor]:
        """Give their dims to new tensors that were made from `slots`."""
        tensors, sizes = received[: len(self.shapes)], iter(received[len(self.shapes) :])
        known = {dim: b.extent(*b.read_dims(next(sizes), low=0)) for dim in self.free if dim.may_be_empty}
        for shape, x in zip(self.shapes, tensors):
            x.shape = tuple(known.setdefault(d, own) if isinstance(d, Free) else d for d, own in zip(shape, x.shape))
        return list(tensors)


def may_be_empty(dim: Dim | Free) -> bool:
    return dim.may_be_empty if isinstance(dim, Free) else dim == 0 or dims.may_be_empty(dim)
