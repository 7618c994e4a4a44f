"""Reductions, running totals, and the positions of extremes."""

from collections.abc import Callable, Sequence

import numpy as np

from op_translations.activations import softmax_axis
from op_translations.core import Builder, Int, Ints, InvalidModelError, Tensor, translates
from op_translations.core.dtypes import FLOAT64, INT32, INT64

Reduction = Callable[[Builder, Tensor, Sequence[int], bool], Tensor]


def _in_floats(reduction: Reduction) -> Reduction:
    def reduce(b: Builder, x: Tensor, axes: Sequence[int], keepdims: bool) -> Tensor:
        return b.cast(reduction(b, x if x.is_float else b.cast(x, FLOAT64), axes, keepdims), x.dtype)

    return reduce


def _plain(kind: str) -> Reduction:
    return lambda b, x, axes, keepdims: b.reduce(kind, x, axes, keepdims)


def _sum_square(b: Builder, x: Tensor, axes: Sequence[int], keepdims: bool) -> Tensor:
    return b.reduce("sum", b.unary("square", x) if x.is_float else x * x, axes, keepdims)


def _log_sum_exp(b: Builder, x: Tensor, axes: Sequence[int], keepdims: bool) -> Tensor:
    peak = b.reduce("max", x, axes, True)
    peak = b.where(b.absolute(peak) < np.inf, peak, 0)
    result = b.unary("log", b.reduce("sum", b.unary("exp", x - peak), axes, True)) + peak
    return result if keepdims else b.squeeze(result, *axes)


_REDUCTIONS: dict[str, Reduction] = {
    **{f"Reduce{kind.title()}": _plain(kind) for kind in ("sum", "mean", "prod", "max", "min")},
    "ReduceSumSquare": _sum_square,
    "ReduceL1": lambda b, x, *how: b.reduce("sum", b.absolute(x), *how),
    "ReduceL2": _in_floats(lambda b, x, *how: b.unary("sqrt", _sum_square(b, x, *how))),
    "ReduceLogSum": _in_floats(lambda b, x, *how: b.unary("log", b.reduce("sum", x, *how))),
    "ReduceLogSumExp": _in_floats(_log_sum_exp),
}


def _register(op_type: str, reduction: Reduction) -> None:
    @translates(op_type, handles_empty=True)
    def reduce(
        b: Builder, x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        return reduction(b, x, x.axes(axes or (() if noop_with_empty_axes else None)), bool(keepdims))


for _op_type, _reduction in _REDUCTIONS.items():
    _register(_op_type, _reduction)


def arg_extreme(b: Builder, kind: str, x: Tensor, axis: int, last: bool = False) -> Tensor:
    """Where the "max" or "min" lies, with the axis kept. MXNet's own argmax rounds its indices to the input's dtype."""
    axis = x.axis(axis)
    size = x.shape[axis]
    if size == 0:
        raise InvalidModelError("its axis is empty")
    is_extreme = b.equal(x, b.reduce(kind, x, [axis], True))
    if x.is_float:
        is_extreme |= b.not_equal(x, x)
    positions = b.positions(x.shape, axis, INT32)
    found = b.reduce("max" if last else "min", b.where(is_extreme, positions, 0 if last else size - 1), [axis], True)
    return b.cast(found, INT64)


@translates("ArgMax")
def arg_max(b: Builder, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    index = arg_extreme(b, "max", x, axis, bool(select_last_index))
    return index if keepdims else b.squeeze(index, axis)


@translates("ArgMin")
def arg_min(b: Builder, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    index = arg_extreme(b, "min", x, axis, bool(select_last_index))
    return index if keepdims else b.squeeze(index, axis)


@translates("Hardmax")
def hardmax(b: Builder, x: Tensor, *, axis: int | None = None) -> Tensor:
    y, axis = softmax_axis(b, x, axis)
    return b.reshape(b.cast(b.equal(arg_extreme(b, "max", y, axis), b.positions(y.shape, axis)), x.dtype), x.shape)


def _running(b: Builder, x: Tensor, axis: int, first: int | None, reverse: int, total: Callable) -> Tensor:
    """`first` is what an exclusive total starts with."""
    axis = x.axis(axis)
    y = b.flip(x, axis) if reverse else x
    if first is not None:
        y = b.narrow(b.concat([b.full(x.shape_with(axis, 1), first, x.dtype), y], axis), axis, 0, x.shape[axis])
    y = total(b, y, axis)
    return b.flip(y, axis) if reverse else y


@translates("CumSum")
def cum_sum(b: Builder, x: Tensor, axis: Int, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    return _running(b, x, axis, 0 if exclusive else None, reverse, Builder.cumsum)


@translates("CumProd")
def cum_prod(b: Builder, x: Tensor, axis: Int, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    def products(b: Builder, x: Tensor, axis: int) -> Tensor:
        steps = b.move_axis(x, axis, 0)
        start = b.full(steps.shape[1:], 1, x.dtype)
        (result,), _ = b.foreach([steps], [start], lambda items, states: ([states[0] * items[0]],) * 2)
        return b.move_axis(result, 0, axis)

    return x if x.is_empty else _running(b, x, axis, 1 if exclusive else None, reverse, products)
