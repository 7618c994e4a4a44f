"""ONNX's sequences. MXNet has only tensors, so a list whose length only the run knows is held stacked and padded."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from op_translations.core import Builder, Dim, InvalidModelError, Tensor, UnsupportedError, dims


@dataclass(frozen=True, eq=False)
class Stack:
    """Any number of items, one in each row."""

    rows: Tensor
    # For each axis of `rows` along which the items differ, the size of each. Junk pads them to the longest.
    sizes: Mapping[int, Tensor] = field(default_factory=dict)
    # Gives one item more directly, with a shape that may follow from the inputs' shapes.
    shortcut: Callable[[Dim], Tensor] | None = None

    @property
    def length(self) -> Dim:
        return dims.logical(self.rows.shape[0])


class Unread:
    """Stands in a loop's body for the items of earlier steps, in the hope that the body only appends."""


class WasRead(Exception):
    def __init__(self, part: Unread) -> None:
        self.part = part


Part = Tensor | Stack | Unread


@dataclass(frozen=True, eq=False)
class TensorList:
    parts: tuple[Part, ...] = ()

    def read(self) -> list[Tensor | Stack]:
        parts = []
        for part in self.parts:
            if isinstance(part, Unread):
                raise WasRead(part)
            parts.append(part)
        return parts

    @property
    def items(self) -> list[Tensor] | None:
        """The items, if each is a tensor of its own."""
        items = [part for part in self.read() if isinstance(part, Tensor)]
        return items if len(items) == len(self.parts) else None

    @property
    def length(self) -> Dim:
        return sum(1 if isinstance(part, Tensor) else part.length for part in self.read())

    def __add__(self, parts: Sequence[Part]) -> TensorList:
        return TensorList((*self.parts, *parts))


def stacks_of(b: Builder, *lists: TensorList) -> list[Stack]:
    """Each part as a stack. Those that are always empty say nothing about the items, so they are left out."""
    parts = [part for items in lists for part in items.read()]
    stacks = [Stack(b.unsqueeze(part, 0)) if isinstance(part, Tensor) else part for part in parts]
    stacks = [stack for stack in stacks if stack.length != 0] or stacks[:1]
    if len({stack.rows.dtype for stack in stacks}) > 1:
        raise InvalidModelError("a sequence mixes dtypes")
    if len({stack.rows.rank for stack in stacks}) > 1:
        raise UnsupportedError(
            "a sequence mixes ranks, and only the run knows its length or which item is read",
            "give its items one rank.",
        )
    return stacks


def ragged_axes(stacks: Sequence[Stack]) -> set[int]:
    shapes = [stack.rows.shape for stack in stacks]
    differing = {axis for axis, column in enumerate(zip(*shapes)) if axis and len(set(column)) > 1}
    return differing.union(*(stack.sizes for stack in stacks))


def pack(b: Builder, items: TensorList, ragged: Collection[int] = ()) -> Stack:
    """The whole list as one stack, with sizes for the `ragged` axes even where its own items agree."""
    stacks = stacks_of(b, items)
    if not stacks:
        raise InvalidModelError("the sequence is empty")
    axes = sorted({*ragged, *ragged_axes(stacks)})
    if len(stacks) == 1 and stacks[0].sizes.keys() == set(axes):
        return stacks[0]
    rows = [stack.rows for stack in stacks]
    for axis in axes:
        widths = b.from_dims([1, *dict.fromkeys(dims.logical(x.shape[axis]) for x in rows)])
        (width,) = b.read_dims(b.reduce("max", widths), low=1)
        rows = [resize(b, x, axis, width) for x in rows]
    sizes = {axis: b.concat([_sizes(b, stack, axis) for stack in stacks], 0) for axis in axes}
    return Stack(b.concat(rows, 0), sizes)


def _sizes(b: Builder, stack: Stack, axis: int) -> Tensor:
    if axis in stack.sizes:
        return stack.sizes[axis]
    return b.expand(b.from_dims(dims.logical(stack.rows.shape[axis])), stack.rows.shape[:1])


def resize(b: Builder, x: Tensor, axis: int, dim: Dim) -> Tensor:
    """`x` with an axis cut to `dim`, or filled up with junk."""
    if x.shape[axis] == dim:
        return x
    if x.is_empty or dim == 0:
        return b.full(x.shape_with(axis, dim), 0, x.dtype)
    return b.take(x, b.arange(dim), axis)


def reorder(b: Builder, stack: Stack, order: Tensor) -> Stack:
    return Stack(b.take(stack.rows, order), {axis: b.take(sizes, order) for axis, sizes in stack.sizes.items()})


def item_at(b: Builder, items: TensorList, index: Tensor) -> Tensor:
    """`index` is an int64 scalar that is in range."""
    if index.value is not None and items.items is not None:
        return items.items[int(index.value)]
    stack = pack(b, items)
    if stack.shortcut and not index.node:
        return stack.shortcut(*b.read_dims(index))
    x = b.take(stack.rows, index)
    for axis, sizes in stack.sizes.items():
        x = resize(b, x, axis - 1, _extent(b, b.take(sizes, index)))
    return x


def _extent(b: Builder, size: Tensor) -> Dim:
    return b.extent(*b.read_dims(size, low=0))


def stack_items(b: Builder, items: TensorList) -> Tensor:
    """The items, which must have one shape, along a new first axis."""
    return b.stack(items.items) if items.items else _unpadded(b, pack(b, items))


def concat_items(b: Builder, items: TensorList, axis: int) -> Tensor:
    if items.items:
        return b.concat(items.items, axis)
    stack = pack(b, items)
    if not -stack.rows.rank < axis < stack.rows.rank - 1:
        raise InvalidModelError(f"axis {axis} is out of range for rank {stack.rows.rank - 1}")
    axis %= stack.rows.rank - 1
    rows = _unpadded(b, stack, but=axis + 1)
    joined = b.flatten(b.move_axis(rows, 0, axis), axis, axis + 2)
    if axis + 1 not in stack.sizes:
        return joined
    is_real = b.arange(rows.shape[axis + 1]) < b.unsqueeze(stack.sizes[axis + 1], 1)
    return b.take(joined, b.nonzero_positions(b.flatten(is_real)), axis)


def _unpadded(b: Builder, stack: Stack, but: int | None = None) -> Tensor:
    rows = stack.rows
    for axis, sizes in stack.sizes.items():
        if axis != but:
            size = b.maximum(b.reduce("max", sizes), 0)
            rows = b.guard(rows, b.not_equal(sizes, size), "the tensors that it joins differ in shape")
            rows = resize(b, rows, axis, _extent(b, size))
    return rows
