"""Primitives that rearrange, repeat and join tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from op_translations.core import dims
from op_translations.core.arithmetic import MAX_BROADCAST_RANK, operands
from op_translations.core.dims import Dim, Expr, Shape
from op_translations.core.dtypes import held
from op_translations.core.errors import InvalidModelError
from op_translations.core.values import Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

_MAX_RANK = 6  # of transpose, and of oneDNN's Reshape and Concat


def reshape(b: Builder, x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """Every dim of `shape` is given: there is no 0 that copies and no -1."""
    shape = tuple(shape)
    if shape == x.shape:
        return x
    size, new_size = x.size, dims.product(shape)
    if isinstance(size, int) and isinstance(new_size, int) and size != new_size:
        raise InvalidModelError(f"shape {x.shape} cannot be reshaped to {shape}")
    if x.op == "Reshape" and x.node and not x.name:
        return b.reshape(x.node.inputs[0], shape)
    source, target = x.shape or (1,), shape or (1,)
    # Reshape does not check sizes, so it serves only where they are known to agree.
    is_plain = size == new_size and (len(shape) <= _MAX_RANK or x.node is None)
    if is_plain and (codes := _reshape_codes(source, target)):
        return b.op("Reshape", [x], shape, fold=lambda x: x, shape=codes)
    if 0 in shape:
        return b.empty(shape, x.dtype)
    if x.is_empty:
        return b.guard(b.full(shape, 0, x.dtype), b.has_elements(shape), "its input is empty, but its new shape is not")
    limit = min(len(source), len(target)) - 1
    head = next((i for i in range(limit) if source[i] != target[i]), limit)
    tail = next((i for i in range(limit - head) if source[-1 - i] != target[-1 - i]), limit - head)
    template = b.template(target[head : len(target) - tail])
    return b.op("reshape_like", [x, template], shape, lhs_begin=head, lhs_end=len(source) - tail)


def reshape_maybe_empty(b: Builder, x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """For a shape from elsewhere in the model: when both are empty, the amounts of junk that they hold may differ."""
    size = dims.product(shape)
    if size not in (x.size, 0) and not x.is_empty and any(map(dims.may_be_empty, (*x.shape, *shape))):
        differs = b.not_equal(b.from_dims(dims.logical(size)), dims.logical(x.size))
        x = b.take(b.flatten(x), b.guard(b.arange(size), differs, "an input is empty, or of the wrong size"))
    return b.reshape(x, shape)


def _reshape_codes(source: Shape, target: Shape) -> tuple[int, ...] | None:
    """Spell `target` in Reshape's codes: 0 copies a dim, -3 merges two, -4 splits one, and one -1 takes the rest."""
    dead_ends = set()

    def spell(i: int, j: int, has_wildcard: bool) -> tuple[int, ...] | None:
        if j == len(target):
            return ()
        if (i, j, has_wildcard) in dead_ends:
            return None
        dim, pair = target[j], target[j : j + 2]
        steps: list[tuple[tuple[int, ...], int, int]] = []  # codes, source dims used, target dims made
        if i < len(source) and source[i] == dim:
            steps.append(((0,), 1, 1))
        if isinstance(dim, int):
            steps.append(((dim,), 1, 1))
        if i + 1 < len(source) and source[i] * source[i + 1] == dim:
            steps.append(((-3,), 2, 1))
        can_split = i < len(source) and len(pair) == 2 and not all(isinstance(d, Expr) for d in pair)
        if can_split and source[i] == pair[0] * pair[1]:
            steps.append(((-4, *(d if isinstance(d, int) else -1 for d in pair)), 1, 2))
        if has_wildcard:
            steps.append(((-1,), 1, 1))
        for codes, used, made in steps:
            # MXNet puts a -1 that follows a -4 on the wrong axis, or writes past the end of the shape.
            rest = spell(i + used, j + made, has_wildcard and codes[0] not in (-1, -4))
            if rest is not None:
                return codes + rest
        dead_ends.add((i, j, has_wildcard))
        return None

    return spell(0, 0, True)


def flatten(b: Builder, x: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
    """Merge the axes from `start` up to `stop` into one."""
    stop = x.rank if stop is None else stop
    return b.reshape(x, (*x.shape[:start], dims.product(x.shape[start:stop]), *x.shape[stop:]))


def unsqueeze(b: Builder, x: Tensor, *axes: int) -> Tensor:
    shape = list(x.shape)
    for axis in sorted(x.axis(axis, len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


def squeeze(b: Builder, x: Tensor, *axes: int) -> Tensor:
    dropped = x.axes(axes)
    return b.reshape(x, [dim for axis, dim in enumerate(x.shape) if axis not in dropped])


def transpose(b: Builder, x: Tensor, order: Sequence[int]) -> Tensor:
    order = x.axes(order)
    if sorted(order) != list(range(x.rank)):
        raise InvalidModelError(f"{list(order)} is not an order of {x.rank} axes")
    shape = tuple(x.shape[axis] for axis in order)
    moved = [axis for axis in order if x.shape[axis] != 1]
    if moved == sorted(moved):
        return b.reshape(x, shape)
    if x.rank <= _MAX_RANK or x.value is not None:
        return b.op("transpose", [x], shape, fold=lambda x: x.transpose(order), axes=order)
    current = list(range(x.rank))
    for i, axis in enumerate(order):
        if (j := current.index(axis)) != i:
            current[i], current[j] = current[j], current[i]
            swapped = [shape[order.index(axis)] for axis in current]
            x = b.op("SwapAxis", [x], swapped, dim1=i, dim2=j)
    return x


def move_axis(b: Builder, x: Tensor, source: int, destination: int) -> Tensor:
    order = [axis for axis in range(x.rank) if axis != x.axis(source)]
    order.insert(x.axis(destination), x.axis(source))
    return b.transpose(x, order)


def flip(b: Builder, x: Tensor, axis: int) -> Tensor:
    axis = x.axis(axis)
    return x if x.shape[axis] == 1 else b.op("reverse", [x], fold=lambda x: np.flip(x, axis), axis=axis)


def expand(b: Builder, x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """Broadcast `x` against `shape`."""
    shape = dims.broadcast_shapes(x.shape, tuple(shape))
    if 0 in shape:
        return b.empty(shape, x.dtype)
    x = b.reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
    static = [axis for axis, dim in enumerate(shape) if x.shape[axis] == 1 != dim and isinstance(dim, int)]
    # Where a dim is dynamic, nothing folds, and the constant stays small.
    is_static = all(isinstance(dim, int) for dim in shape)
    for axes in [static] if x.rank <= MAX_BROADCAST_RANK or x.value is not None and is_static else zip(static):
        if axes:
            sizes = tuple(shape[axis] if axis in axes else 0 for axis in range(x.rank))
            grown = tuple(new or old for new, old in zip(sizes, x.shape))
            fold = (lambda x: np.broadcast_to(x, np.array(shape, int))) if is_static else None
            x = b.op("broadcast_to", [x], grown, fold=fold, shape=sizes)
    for axis, dim in enumerate(shape):
        if x.shape[axis] == 1 != dim:
            x = b.op("broadcast_like", [x, b.carrier(dim)], x.shape_with(axis, dim), lhs_axes=(axis,), rhs_axes=(0,))
        elif x.shape[axis] != dim:
            # This dim is 1 or already right, and only an operator that broadcasts takes both.
            ones = b.op("ones_like", [b.op("Cast", [b.carrier(dim)], None, x.dtype, dtype=held(x.dtype).name)])
            ones = b.reshape(ones, (dim, *[1] * (x.rank - axis - 1)))
            x = b.op("broadcast_mul", [x, ones], x.shape_with(axis, dim))
    return x


def full(b: Builder, shape: Sequence[Dim], value: Any, dtype: Any) -> Tensor:
    return b.expand(b.constant(value, dtype), shape)


def tile(b: Builder, x: Tensor, axis: int, times: Dim) -> Tensor:
    """The whole axis again and again: a b a b."""
    return _repeat(b, x, x.axis(axis), times, 0)


def repeat(b: Builder, x: Tensor, axis: int, times: Dim) -> Tensor:
    """Each entry of the axis several times: a a b b."""
    return _repeat(b, x, x.axis(axis), times, 1)


def _repeat(b: Builder, x: Tensor, axis: int, times: Dim, offset: int) -> Tensor:
    if times == 1:
        return x
    wide = b.unsqueeze(x, axis + offset)
    return b.flatten(b.expand(wide, wide.shape_with(axis + offset, times)), axis, axis + 2)


def concat(b: Builder, parts: Sequence[Tensor], axis: int) -> Tensor:
    parts = operands(b, *parts)
    # PyTorch lets an empty vector join tensors of any rank.
    parts = [part for part in parts if part.shape != (0,)] or parts
    first, axis = parts[0], parts[0].axis(axis)
    if any(part.rank != first.rank for part in parts):
        raise InvalidModelError("it joins tensors of different ranks")
    parts = [part for part in parts if part.shape[axis] != 0] or [first]
    if len(parts) == 1:
        return parts[0]
    columns = zip(*(part.shape for part in parts))
    shape = [sum(column) if i == axis else reduce(dims.agree, column) for i, column in enumerate(columns)]
    if first.rank > _MAX_RANK:
        joined = b.concat([b.flatten(b.flatten(part, axis + 1), 0, axis) for part in parts], 1)
        return b.reshape(joined, (*shape[:axis], joined.shape[1], *shape[axis + 1 :]))
    joined = b.op(
        "Concat", parts, shape, fold=lambda *parts: np.concatenate(parts, axis), dim=axis, num_args=len(parts)
    )
    if not dims.may_be_empty(shape[axis]):
        return joined
    # Skip the junk of each part that is empty at run time.
    sizes = [dims.logical(part.shape[axis]) for part in parts]
    index = positions = b.arange(b.extent(sum(sizes)))
    start: Dim = 0
    for part, size in zip(parts, sizes):
        if size != part.shape[axis]:
            index = index + b.cast(positions >= start, index.dtype) * (part.shape[axis] - size)
        start += size
    return b.take(joined, index, axis)


def stack(b: Builder, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return b.concat([b.unsqueeze(part, axis) for part in parts], axis)
