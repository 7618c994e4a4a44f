"""TopK, and the stable sort that MXNet lacks."""

from __future__ import annotations

import numpy as np

from op_translations.core import Builder, Dim, Dims, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import INT64, UINT8

_SELECTION_RATIO = 8  # choosing k entries before sorting pays off on an axis this many times as long


@translates("TopK", restrictions="NaN counts as the largest value. The result is always sorted.")
def top_k(
    b: Builder, x: Tensor, k: Dims, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, Tensor]:
    counts = [k] if isinstance(k, int) else k  # an attribute in opset 1
    if len(counts) != 1:
        raise InvalidModelError("k must be one number")
    rows, (count,) = b.move_axis(x, axis, -1), counts
    excess = b.from_dims([-count, count - dims.logical(rows.shape[-1])])
    rows = b.guard(rows, excess > 0, "k is negative or larger than its axis")
    if isinstance(count, dims.Expr):
        count = dims.minimum(count, dims.logical(rows.shape[-1]))
    index = stable_order(b, rows, bool(largest), b.extent(count))
    return b.move_axis(b.take_along(rows, index, -1), -1, axis), b.move_axis(index, -1, axis)


def stable_order(b: Builder, x: Tensor, descending: bool = False, count: Dim | None = None) -> Tensor:
    """The indices that sort the last axis, or the first `count` of them. Ties keep their order, and NaN is largest."""
    size = x.shape[-1]
    count = size if count is None else count
    if count == 0 or x.is_empty:
        return b.empty(x.shape_with(-1, count), INT64)
    if isinstance(count, int) and not dims.at_least(_SELECTION_RATIO * count, size):
        chosen = _choose(b, x, descending, count)
        return b.take_along(chosen, stable_order(b, b.take_along(x, chosen, -1), descending), -1)
    order, ranks = ranked_order(b, x, descending)
    return b.take_along(order, b.narrow(_any_order(b, ranks * size + order), -1, 0, count), -1)


def ranked_order(b: Builder, x: Tensor, descending: bool = False) -> tuple[Tensor, Tensor]:
    """An order of the last axis, and for each of its entries a rank below twice the length that equal values share.

    Only the ranks put NaN and infinity in their right order.
    """
    key = _comparable(b, x)
    order = _any_order(b, key, descending)
    ranks = b.cumsum(b.cast(differs_from_previous(b, b.take_along(key, order, -1)), INT64), -1)
    if x.is_float:
        ranks = ranks * 2 + b.cast(b.take_along(_nan_tiebreak(b, x, descending), order, -1), INT64)
    return order, ranks


def differs_from_previous(b: Builder, x: Tensor) -> Tensor:
    """Along the last axis. False for the first entry."""
    return b.not_equal(x, b.take(x, b.arange(x.shape[-1]) - 1, -1))


def _choose(b: Builder, x: Tensor, descending: bool, count: int) -> Tensor:
    """The first `count` indices of the stable order, by two partial sorts. Only equal values come in their order."""
    key = _comparable(b, x)
    last = b.take_along(key, b.narrow(_any_order(b, key, descending, count), -1, count - 1, 1), -1)
    tier = b.cast(key <= last if descending else key >= last, UINT8)
    tier = tier + b.cast(key < last if descending else key > last, UINT8)
    if x.is_float:
        tier = tier * 2 + _nan_tiebreak(b, x, descending)
    return _any_order(b, b.cast(tier, INT64) * x.shape[-1] + b.arange(x.shape[-1]), count=count)


def _comparable(b: Builder, x: Tensor) -> Tensor:
    """A NaN breaks the comparisons of MXNet's sort, which may then read out of bounds."""
    return b.where(b.not_equal(x, x), np.inf, x) if x.is_float else x


def _nan_tiebreak(b: Builder, x: Tensor, descending: bool) -> Tensor:
    """0 for whichever of NaN and infinity comes first, and 1 for the other."""
    return b.cast(b.equal(x, x) if descending else b.not_equal(x, x), UINT8)


def _any_order(b: Builder, x: Tensor, descending: bool = False, count: int = 0) -> Tensor:
    """MXNet's sort of the last axis, which orders ties at will. A count of 0 means all."""

    def fold(x: np.ndarray) -> np.ndarray:
        return np.argsort(x)[..., :: -1 if descending else 1][..., : count or None]

    shape = x.shape_with(-1, count or x.shape[-1])
    attrs = {"axis": -1, "k": count, "ret_typ": "indices", "is_ascend": not descending, "dtype": "int64"}
    return b.op("topk", [x], shape, INT64, fold=fold, **attrs)
