"""Takes ONNX values apart into plain tensors and back, as only those can enter or leave one of MXNet's bodies."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from op_translations.core import Builder, Dim, InvalidModelError, Shape, Tensor, UnsupportedError, dims
from op_translations.core.dtypes import INT64
from op_translations.core.traversal import is_within
from op_translations.core.values import Scope
from op_translations.flow.lists import Stack, TensorList, pack, ragged_axes, stacks_of


@dataclass(frozen=True, eq=False)
class Maybe:
    """ONNX's optional."""

    is_present: Tensor
    content: Value | None  # junk where it is not present


Value = Tensor | TensorList | Maybe


class RankError(UnsupportedError):
    def __init__(self, x: Tensor, y: Tensor) -> None:
        super().__init__(
            f"a tensor has rank {x.rank} on one path through it and {y.rank} on another, but ranks must be fixed",
            "give it one rank in the model, or pin the dims that decide the path with input_shapes= or --input-shape.",
        )


def is_visible(dim: Dim, scope: Scope) -> bool:
    """Whether `dim` means something in `scope`: it has no symbol of a body that lies inside or beside it."""
    nodes = [symbol.tensor.node for symbol in dims.symbols(dim)]
    return all(node is None or is_within(scope, node.scope) for node in nodes)


def conform(b: Builder, x: Value, other: Value, outer: Scope) -> Value:
    """`x` in a form that can hold `other` too. They come from two paths that meet in `outer`."""
    if isinstance(x, Maybe) or isinstance(other, Maybe):
        x, other = (y if isinstance(y, Maybe) else Maybe(b.constant(True), y) for y in (x, other))
        if other.content is None:
            return x
        if x.content is not None:
            return Maybe(x.is_present, conform(b, x.content, other.content, outer))
        junk = (b.full(_seen_from(outer, y.shape), 0, y.dtype) for y in leaves([other.content]))
        return Maybe(x.is_present, _rebuild(other.content, junk))
    if isinstance(x, TensorList) and isinstance(other, TensorList):
        return _conform_list(b, x, other, outer)
    if not (isinstance(x, Tensor) and isinstance(other, Tensor) and x.dtype == other.dtype):
        raise InvalidModelError("a value's type depends on the path through it")
    if x.rank != other.rank:
        raise RankError(x, other)
    return x


def _conform_list(b: Builder, x: TensorList, other: TensorList, outer: Scope) -> TensorList:
    if x.items is not None and other.items is not None and len(x.items) == len(other.items):
        for pair in zip(x.items, other.items):
            conform(b, *pair, outer)
        return x
    with b.inside(Scope(b.scope)):  # only their shapes are wanted
        stacks = stacks_of(b, x, other)
    rows = stacks[0].rows
    ragged = ragged_axes(stacks) | {axis for axis in range(1, rows.rank) if not is_visible(rows.shape[axis], outer)}
    if x.length != 0:
        return TensorList((pack(b, x, ragged),))
    no_rows = b.empty((0, *(1 if axis in ragged else rows.shape[axis] for axis in range(1, rows.rank))), rows.dtype)
    return TensorList((Stack(no_rows, {axis: b.empty((0,), INT64) for axis in sorted(ragged)}),))


def _seen_from(scope: Scope, shape: Shape) -> Shape:
    return tuple(dim if is_visible(dim, scope) else 1 for dim in shape)


def form(x: Value | Stack | None) -> Hashable:
    """Equal for values that come apart in the same way."""
    if isinstance(x, Maybe):
        return "optional", form(x.content)
    if isinstance(x, TensorList):
        return tuple(map(form, x.read()))
    return frozenset(x.sizes) if isinstance(x, Stack) else x is None


def leaves(values: Sequence[Value | Stack | None]) -> list[Tensor]:
    found = []
    for x in values:
        if isinstance(x, Maybe):
            found += leaves([x.is_present, x.content])
        elif isinstance(x, TensorList):
            found += leaves(x.read())
        elif isinstance(x, Stack):
            found += [x.rows, *(x.sizes[axis] for axis in sorted(x.sizes))]
        elif x is not None:
            found.append(x)
    return found


def with_leaves(values: Sequence[Value], tensors: Sequence[Tensor]) -> list[Value]:
    """Values of the same forms, made of other tensors."""
    pending = iter(tensors)
    return [_rebuild(x, pending) for x in values]


def _rebuild(x: Value, tensors: Iterator[Tensor]) -> Value:
    def part(old: Tensor | Stack) -> Tensor | Stack:
        new = next(tensors)
        return new if isinstance(old, Tensor) else Stack(new, {axis: next(tensors) for axis in sorted(old.sizes)})

    if isinstance(x, Maybe):
        return Maybe(next(tensors), None if x.content is None else _rebuild(x.content, tensors))
    return TensorList(tuple(map(part, x.read()))) if isinstance(x, TensorList) else next(tensors)
