"""Carriers: 1-D uint8 tensors that matter only for their length, which is how a stock symbol passes a size about.

A length that follows from the inputs' shapes is built from operators that infer their shape, which keeps `Module`
working. Only one that depends on data needs `_npi_bincount`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, cast

from op_translations.core import dims
from op_translations.core.dims import Atom, Broadcast, Dim, Expr, Floor, Min, Room, Symbol
from op_translations.core.dtypes import INT64, UINT8
from op_translations.core.emitter import MAX_ELEMENTS
from op_translations.core.values import Scope, Subgraph, Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

_BLOCK = 512
_MAX_STEPS = 256


def carrier(b: Builder, length: Dim) -> Tensor:
    """A carrier of `length`, which must be at least 1 when the model runs."""
    if isinstance(length, int):
        return _zeros(b, (length,))
    return b.once(("carrier", length), lambda: _relabel(_build(b, length), length))


def counted_carrier(b: Builder, count: Tensor, length: Dim | None = None) -> Tensor:
    """A carrier as long as the int64 that `count` holds. It makes the graph dynamic."""
    # bincount keeps only the low 32 bits.
    count = b.guard(count, count > MAX_ELEMENTS, "a size is past MXNet's limit of 2^31 elements")
    ones = b.op("_npi_bincount", [count - 1], (length,), INT64, minlength=0, has_weights=False)
    return b.op("Cast", [ones], None, UINT8, dtype="uint8")


def axis_carrier(b: Builder, x: Tensor, axis: int) -> Tensor:
    return b.op("broadcast_like", [b.carrier(1), x], (x.shape[axis],), lhs_axes=(0,), rhs_axes=(axis,))


def template(b: Builder, shape: dims.Shape) -> Tensor:
    """A uint8 tensor of this shape, for the `*_like` operators."""
    sizes = tuple(dim if isinstance(dim, int) else 1 for dim in shape)
    return b.carrier(shape[0]) if len(shape) == 1 else b.expand(_zeros(b, sizes), shape)


def _zeros(b: Builder, shape: tuple[int, ...]) -> Tensor:
    return b.op("_zeros", [], shape, UINT8, shape=shape, dtype="uint8")


def _relabel(tensor: Tensor, length: Dim) -> Tensor:
    tensor.shape = (length,)
    return tensor


def _length(x: Tensor) -> Dim:
    return x.shape[0]


def _build(b: Builder, length: Dim) -> Tensor:
    if not _is_inferable(length):
        return counted_carrier(b, b.dim_value(length), length)
    # An atom may be 0, but a carrier may not: count each atom from a floor that keeps its carrier positive.
    raised = sum(
        factor * dims.product(atom.dim - _lift(atom) for atom in monomial)
        for monomial, factor in dims.terms(length).items()
    )
    more, less = dims.split_by_sign(raised)
    total = _sum(b, more)
    if isinstance(less, int):
        return _drop(b, total, less)
    return _difference(b, total, _sum(b, less))


def _is_inferable(length: Dim) -> bool:
    """Whether carriers can build it. A Room that depends on data has a carrier of its own."""
    return all(
        isinstance(atom, Room)
        or (atom.axis is not None if isinstance(atom, Symbol) else all(map(_is_inferable, atom.args)))
        and not (isinstance(atom, Floor) and isinstance(atom.args[1], Expr) and _as_steps(atom) is None)
        and not (isinstance(atom, Broadcast) and atom.interval()[0] < 1)
        for monomial in dims.terms(length)
        for atom in monomial
    )


def _as_steps(floor: Floor) -> Dim | None:
    """A small number over a dim, as in the remainder of a roll, is a sum of steps."""
    number, divisor = floor.args
    if isinstance(number, Expr) or not 0 < number <= _MAX_STEPS or not dims.at_least(divisor, 1):
        return None
    return sum(dims.is_positive(number // multiple + 1 - divisor) for multiple in range(1, number + 1))


def _lift(atom: Atom) -> int:
    return max(1 - int(atom.interval()[0]), 0)


def _sum(b: Builder, length: Dim) -> Tensor:
    parts = []
    for monomial, factor in dims.terms(length).items():
        if not monomial:
            parts.append(b.carrier(factor))
            continue
        part = reduce(lambda x, y: _flatten(b, _grid(b, x, y)), (_lifted(b, atom) for atom in monomial))
        parts.append(_times(b, part, factor))
    return _join(b, *parts)


def _lifted(b: Builder, atom: Atom) -> Tensor:
    """A carrier of the atom plus its lift."""
    lift = _lift(atom)
    if isinstance(atom, Symbol):
        return axis_carrier(b, atom.tensor, cast(int, atom.axis))
    if isinstance(atom, Floor) and (steps := _as_steps(atom)) is not None:
        return b.carrier(steps + lift)
    if isinstance(atom, Floor):
        k = cast(int, atom.args[1])
        return _quotient(b, atom.args[0] + lift * k, k)
    if isinstance(atom, Broadcast):
        return reduce(lambda x, y: b.op("broadcast_add", [x, y], (atom.dim,)), map(b.carrier, atom.args))
    if isinstance(atom, Room):
        if _is_inferable(atom.args[0]):
            return b.carrier(dims.maximum(atom.args[0], 1))
        return counted_carrier(b, b.dim_value(atom.dim), atom.dim)
    assert isinstance(atom, Min)
    x, y = sorted((arg + lift for arg in atom.args), key=lambda arg: isinstance(arg, int))
    return _at_most(b, b.carrier(x), y) if isinstance(y, int) else _shorter(b, b.carrier(x), b.carrier(y))


def _quotient(b: Builder, numerator: Dim, k: int) -> Tensor:
    # The canonical form writes -T as (k - 1)*T - k*T, and a carrier of (k - 1)*T could be huge.
    large = [
        (monomial, factor) for monomial, factor in dims.terms(numerator).items() if monomial and factor > k / 2 + 4
    ]
    if not large:
        return _every(b, b.carrier(numerator), k, k - 1)
    whole = dims.polynomial((monomial, 1) for monomial, _ in large)
    borrowed = dims.ceil_divide(k * whole - dims.polynomial(large), k)
    rest = _every(b, b.carrier(numerator + k * (borrowed - whole + 1)), k, k - 1)
    return _difference(b, _join(b, rest, b.carrier(whole + 1)), b.carrier(borrowed + 2))


def _join(b: Builder, *parts: Tensor) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    return b.op("Concat", parts, (sum(map(_length, parts)),), dim=0, num_args=len(parts))


def _times(b: Builder, x: Tensor, k: int) -> Tensor:
    return x if k == 1 else b.op("tile", [x], (_length(x) * k,), reps=(k,))


def _drop(b: Builder, x: Tensor, count: int) -> Tensor:
    return b.op("slice_axis", [x], (_length(x) - count,), axis=0, begin=count, end=None) if count else x


def _every(b: Builder, x: Tensor, k: int, first: int) -> Tensor:
    return b.op("slice", [x], ((_length(x) + k - 1 - first) // k,), begin=(first,), end=(None,), step=(k,))


def _at_most(b: Builder, x: Tensor, limit: int) -> Tensor:
    if limit >= 2**31:
        return x
    return b.op("slice", [x], (dims.minimum(_length(x), limit),), begin=(0,), end=(limit,))


def _grid(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    column = b.op("Reshape", [x], (_length(x), 1), shape=(-1, 1))
    return b.op("broadcast_like", [column, y], (_length(x), _length(y)), lhs_axes=(1,), rhs_axes=(0,))


def _flatten(b: Builder, x: Tensor) -> Tensor:
    return b.op("Reshape", [x], (x.size,), shape=(-1,))


def _shorter(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """min(x, y) is the diagonal of their grid. Taking whole blocks first keeps both grids small."""

    def diagonal(x: Tensor, y: Tensor) -> Tensor:
        return b.op("diag", [_grid(b, x, y)], (dims.minimum(_length(x), _length(y)),))

    rounded_up = _times(b, diagonal(_every(b, x, _BLOCK, 0), _every(b, y, _BLOCK, 0)), _BLOCK)
    rests = (_at_most(b, _difference(b, _join(b, z, b.carrier(_BLOCK)), rounded_up), _BLOCK) for z in (x, y))
    return _drop(b, _join(b, rounded_up, diagonal(*rests)), _BLOCK)


def _difference(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """No operator subtracts lengths, but shape inference solves `unknown + y = x` through this one."""
    length = _length(x) - _length(y)

    def equation() -> Tensor:
        unknown = _unknown(b, (length,))
        joined = b.op("_rnn_param_concat", [unknown, y], x.shape, dim=0, num_args=2)
        return b.op("slice_like", [b.op("elemwise_add", [joined, x]), unknown], (length,))

    return b.once(("difference", x, y), lambda: _solve(b, equation, length))


def quotient_dim(b: Builder, total: Dim, divisor: Dim) -> Dim:
    """total / divisor as a new unknown, for a divisor that is dynamic and must divide evenly."""
    whole, column = b.carrier(total), b.op("Reshape", [b.carrier(divisor)], (divisor, 1), shape=(-1, 1))

    def equation() -> Tensor:
        grid = _unknown(b, (divisor, None))
        sets_rows = b.op("Concat", [column, grid], (divisor, None), dim=1, num_args=2)
        sets_size = b.op("elemwise_add", [_flatten(b, grid), whole], whole.shape)
        both = b.op("broadcast_add", [b.op("max", [x], (1,)) for x in (sets_rows, sets_size)])
        return b.op("broadcast_like", [both, grid], grid.shape[1:], lhs_axes=(0,), rhs_axes=(1,))

    return b.once(("quotient", total, divisor), lambda: _length(_solve(b, equation, None)))


def _solve(b: Builder, equation: Callable[[], Tensor], length: Dim | None) -> Tensor:
    """A nested graph has its shapes inferred as a whole, so no later operator meets the unknown."""
    with b.inside(Scope(b.scope)) as scope:
        body = Subgraph(scope, [], [equation()])
    return b.node("_CachedOp", [], [((length,), UINT8)], subgraphs=[body]).outputs[0]


def _unknown(b: Builder, shape: tuple[Dim | None, ...]) -> Tensor:
    """Zeros whose shape MXNet must infer from their uses."""
    attrs = {"shape": (-1,) * len(shape), "dtype": "uint8"}  # in MXNet 2, a 0 means empty
    return b.node("_zeros", [], [(shape, UINT8)], attrs, varies=True).outputs[0]
