"""Chooses between two computations, keeping the graph inferable wherever that is safe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from op_translations.core import Builder, Dim, InvalidModelError, Tensor, UnsupportedError, control, dims
from op_translations.core.dims import Broadcast, Symbol
from op_translations.core.values import Scope
from op_translations.flow.bodies import always_runs, follows_from_shapes
from op_translations.flow.forms import RankError, Value, conform, is_visible, leaves, with_leaves
from op_translations.flow.lists import resize
from op_translations.flow.passage import Passage, may_be_empty

Branch = Callable[[], Sequence[Value]]

_LARGE = 720720  # a size of no special kind, except that it divides evenly


@dataclass
class _Path:
    scope: Scope
    values: Sequence[Value]


def branch(b: Builder, condition: Tensor, if_true: Branch, if_false: Branch) -> list[Value]:
    """`condition` is a bool scalar."""
    if condition.value is not None:
        return list(if_true() if condition.value else if_false())
    branches = {True: if_true, False: if_false}

    def assume(side: bool, otherwise: str) -> list[Value]:
        reason = f"it takes its {'else' if side else 'then'} branch, {otherwise}"
        b.require(condition if side else ~condition, reason)
        return list(branches[side]())

    usual, paths = _usual_side(condition), []
    for side, run in branches.items():
        call = b.call
        try:
            with b.inside(Scope(b.scope)) as scope, b.only_if(condition if side else ~condition):
                paths.append(_Path(scope, run()))
        except (InvalidModelError, UnsupportedError) as error:
            if isinstance(error, UnsupportedError) and usual in (side, None):
                raise
            b.call = call
            return assume(not side, f"which does not convert ({str(error).splitlines()[0].rstrip('.')})")
    try:
        _conform(b, *paths)
    except RankError:
        if usual is None:
            raise
        return assume(usual, "which gives another rank; convert it with these input shapes pinned")
    return with_leaves(paths[0].values, _join(b, condition, paths))


def _usual_side(condition: Tensor) -> bool | None:
    """Where a condition on sizes leads when they are large: most such branches exist for a size of 1."""
    if condition.dims is None:
        return None
    return bool(dims.substitute(condition.dims.item(), lambda x: _LARGE if isinstance(x, Symbol | Broadcast) else None))


def _conform(b: Builder, first: _Path, second: _Path) -> None:
    if len(first.values) != len(second.values):
        raise InvalidModelError("its branches have different numbers of outputs")
    outer = b.scope
    for path, others in (first, second.values), (second, first.values):
        with b.inside(path.scope):
            path.values = [conform(b, x, other, outer) for x, other in zip(path.values, others)]


def _join(b: Builder, condition: Tensor, paths: Sequence[_Path]) -> Sequence[Tensor]:
    outer, sides = b.scope, [leaves(path.values) for path in paths]
    if _can_select(b, condition, paths):
        for path, tensors in zip(paths, sides):
            control.inline(b, path.scope, tensors)
        return [_select(b, condition, x, y) for x, y in zip(*sides)]
    passage = Passage.of(sides[0], outer).widened(sides[1], outer)
    bodies = []
    for path, tensors in zip(paths, sides):
        with b.inside(path.scope):
            bodies.append((path.scope, passage.send(b, tensors)))
    return passage.receive(b, control.cond(b, condition, bodies, passage.slots))


def _can_select(b: Builder, condition: Tensor, paths: Sequence[_Path]) -> bool:
    """Whether to compute both branches and pick from their results, which unlike `_cond` works in Module."""
    first, second = (leaves(path.values) for path in paths)
    sizes = [dim for x in (*first, *second) for dim in (*x.shape, *(() if x.dims is None else x.dims.flat))]
    on_shapes = condition.dims is not None and follows_from_shapes(condition.dims.item())
    return not first or (
        all(is_visible(getattr(size, "numerator", size), b.scope) for size in sizes if not isinstance(size, float))
        and (on_shapes or all(x.shape == y.shape for x, y in zip(first, second)))
        and all(always_runs(path.scope, tensors) for path, tensors in zip(paths, (first, second)))
    )


def _select(b: Builder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    for axis, (first, second) in enumerate(zip(x.shape, y.shape)):
        if first != second:
            assert condition.dims is not None
            dim = _chosen_dim(b, condition.dims.item(), first, second)
            x, y = resize(b, x, axis, dim), resize(b, y, axis, dim)
    return x if x is y else b.where(condition, x, y)


def _chosen_dim(b: Builder, condition: Dim, first: Dim, second: Dim) -> Dim:
    size = condition * dims.logical(first) + (1 - condition) * dims.logical(second)
    return b.extent(size) if may_be_empty(first) or may_be_empty(second) else size
