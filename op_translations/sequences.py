"""Operators on sequences and optionals."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from op_translations.core import Body, Builder, Dim, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import INT64
from op_translations.core.emitter import MAX_DIMS_CONTENT
from op_translations.flow.forms import Maybe
from op_translations.flow.lists import Stack, TensorList, concat_items, item_at, pack, reorder, stack_items
from op_translations.flow.looping import repeat
from op_translations.slicing import split_sizes

_INSIDE = "Sequences and optionals cannot be a model's inputs or outputs."
_ONE_RANK = f"{_INSIDE} Unless length and position are constant, the items must have one rank."


@translates("SequenceEmpty", "SequenceConstruct", restrictions=_INSIDE, handles_empty=True)
def sequence_construct(b: Builder, *items: Tensor, dtype: int = 1) -> TensorList:
    return TensorList(items)


@translates("SequenceLength", restrictions=_INSIDE, handles_empty=True)
def sequence_length(b: Builder, items: TensorList) -> Tensor:
    return b.from_dims(items.length)


def _position(b: Builder, position: Tensor, length: Dim, past_end: int = 0) -> Tensor:
    """Counted from the front, and checked."""
    index = b.cast(b.reshape(position, ()), INT64)
    index = index + b.cast(index < 0, INT64) * length
    if index.value is not None and isinstance(length, int) and not 0 <= index.value < length + past_end:
        raise InvalidModelError(f"its position is out of range for a sequence of {length}")
    b.require((index >= 0) & (index < length + past_end), "its position is out of range")
    return index


@translates("SequenceAt", restrictions=_ONE_RANK, handles_empty=True)
def sequence_at(b: Builder, items: TensorList, position: Tensor) -> Tensor:
    return item_at(b, items, _position(b, position, items.length))


@translates("SequenceInsert", restrictions=_ONE_RANK, handles_empty=True)
def sequence_insert(b: Builder, items: TensorList, x: Tensor, position: Tensor | None = None) -> TensorList:
    if position is None:
        return items + [x]
    length = items.length
    index = _position(b, position, length, past_end=1)
    if index.value is not None and (items.items is not None or index.value == 0):
        return TensorList((*items.parts[: int(index.value)], x, *items.parts[int(index.value) :]))
    places = b.arange(length + 1)
    order = b.where(b.equal(places, index), length, places - b.cast(places > index, INT64))
    return TensorList((reorder(b, pack(b, items + [x]), order),))


@translates("SequenceErase", restrictions=_ONE_RANK, handles_empty=True)
def sequence_erase(b: Builder, items: TensorList, position: Tensor | None = None) -> TensorList:
    index = _position(b, b.constant(-1) if position is None else position, items.length)
    if index.value is not None and items.items is not None:
        return TensorList((*items.parts[: int(index.value)], *items.parts[int(index.value) + 1 :]))
    places = b.arange(b.extent(items.length - 1))
    return TensorList((reorder(b, pack(b, items), places + b.cast(places >= index, INT64)),))


@translates("ConcatFromSequence", restrictions=_INSIDE, handles_empty=True)
def concat_from_sequence(b: Builder, items: TensorList, *, axis: int, new_axis: int = 0) -> Tensor:
    b.require(b.from_dims(items.length) > 0, "the sequence is empty")
    return b.move_axis(stack_items(b, items), 0, axis) if new_axis else concat_items(b, items, axis)


@translates("SplitToSequence", restrictions=_INSIDE, handles_empty=True)
def split_to_sequence(
    b: Builder, x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1
) -> TensorList:
    axis = x.axis(axis)
    size = dims.logical(x.shape[axis])
    if split is None:
        items = _equal_parts(b, x, axis, x.shape[axis], 1)
        return _listed(b, items if keepdims else Stack(b.squeeze(items.rows, axis + 1)))
    if split.rank == 0:
        b.require(split > 0, "the size of its parts must be positive")
        return _listed(b, _chunks(b, x, axis, *b.read_dims(b.maximum(split, 1), low=1)))
    b.require(split >= 0, "the size of a part is negative")
    (count,), sizes = split.shape, b.cast(split, INT64)
    b.require(b.equal(b.reduce("sum", sizes), size), "its parts do not add up to the axis")
    if sizes.node:
        sizes = b.clip(sizes, 0, size)  # until the checks stop the run, wrong sizes must not claim memory
    if isinstance(count, int) and (split.value is not None or count <= MAX_DIMS_CONTENT):
        return TensorList(tuple(split_sizes(b, x, axis, b.read_dims(sizes, low=0))))
    if each := _fill_value(split):
        return TensorList((_equal_parts(b, x, axis, count, each),))
    (width,) = b.read_dims(b.maximum(b.reduce("max", sizes), 1), low=1)
    return TensorList((_padded_parts(b, x, axis, b.cumsum(sizes, 0) - sizes, sizes, width),))


def _fill_value(x: Tensor) -> int | None:
    """The value of a vector that is one constant spread out. TorchScript splits by such a vector of ones."""
    while x.node and x.op in ("broadcast_like", "broadcast_to", "Reshape"):
        x = x.node.inputs[0]
    return int(x.value.item()) if x.value is not None and x.value.size == 1 and np.all(x.value > 0) else None


def _equal_parts(b: Builder, x: Tensor, axis: int, count: Dim, each: Dim) -> Stack:
    return Stack(b.move_axis(b.reshape(x, x.shape_with(axis, count, each)), axis, 0))


def _padded_parts(b: Builder, x: Tensor, axis: int, starts: Tensor, sizes: Tensor, width: Dim) -> Stack:
    rows = b.take(x, b.unsqueeze(starts, 1) + b.arange(width), axis)
    return Stack(b.move_axis(rows, axis, 0), {axis + 1: sizes})


def _chunks(b: Builder, x: Tensor, axis: int, each: Dim) -> Stack:
    """Parts of one size, but for the last."""
    size = dims.logical(x.shape[axis])
    if (count := dims.exact_quotient(x.shape[axis], each)) is not None:
        return _equal_parts(b, x, axis, count, each)

    def chunk(index: Dim) -> Tensor:
        return b.narrow(x, axis, index * each, b.extent(dims.minimum(each, size - index * each)))

    starts = b.arange(b.extent(dims.ceil_divide(size, each))) * each
    parts = _padded_parts(b, x, axis, starts, b.minimum(size - starts, each), dims.minimum(each, dims.maximum(size, 1)))
    return Stack(parts.rows, parts.sizes, chunk)


def _listed(b: Builder, stack: Stack) -> TensorList:
    """A few items are better held apart: each keeps its own shape."""
    if not isinstance(stack.length, int) or stack.length > MAX_DIMS_CONTENT:
        return TensorList((stack,))
    return TensorList(tuple(item_at(b, TensorList((stack,)), b.constant(index)) for index in range(stack.length)))


@translates("SequenceMap", restrictions=_ONE_RANK, handles_empty=True)
def sequence_map(b: Builder, *inputs: Any, body: Body) -> list[Any]:
    lists = [x for x in inputs if isinstance(x, TensorList)]
    length = reduce(dims.agree, (x.length for x in lists))
    b.require(b.equal(b.from_dims([x.length for x in lists]), length), "its sequences differ in length")

    def step(index: Tensor, outputs: Sequence[Any]) -> tuple[Tensor, list[Any]]:
        results = body(*(item_at(b, x, index) if isinstance(x, TensorList) else x for x in inputs))
        return b.constant(True), [items + [y] for items, y in zip(outputs, results)]

    outputs = [TensorList()] * body.output_count
    return list(outputs) if length == 0 else repeat(b, length, outputs, step)


@translates("Optional", restrictions=_INSIDE, handles_empty=True)
def optional(b: Builder, content: Any = None, *, type: Any = None) -> Maybe:
    return Maybe(b.constant(content is not None), content)


@translates("OptionalHasElement", restrictions=_INSIDE, handles_empty=True)
def optional_has_element(b: Builder, x: Any = None) -> Tensor:
    return x.is_present if isinstance(x, Maybe) else b.constant(x is not None)


@translates("OptionalGetElement", restrictions=_INSIDE, handles_empty=True)
def optional_get_element(b: Builder, x: Any) -> Any:
    if not isinstance(x, Maybe):
        return x
    if x.content is None:
        raise InvalidModelError("the optional is empty")
    b.require(x.is_present, "the optional is empty")
    return x.content
