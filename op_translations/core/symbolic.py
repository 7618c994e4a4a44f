"""Elementwise arithmetic on tensors that hold dim expressions, so that shape arithmetic leaves no nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from op_translations.core import dims
from op_translations.core.dims import Dim, Expr
from op_translations.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64
from op_translations.core.emitter import MAX_DIMS_CONTENT, content
from op_translations.core.values import Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

_DTYPES = (BOOL, INT32, INT64, FLOAT32, FLOAT64)


@dataclass(frozen=True)
class Ratio:
    """A float that is a dim over a positive number, as in ceil(T / 3.0)."""

    numerator: Dim
    denominator: int

    @property
    def is_exact(self) -> bool:
        return self.denominator.bit_count() == 1


class _NotSymbolic(Exception):
    pass


def _ratio(item: Any) -> Ratio:
    if isinstance(item, float):
        # Only floats so plain that their products round nowhere.
        if not (abs(item) < 2**24 and (item * 256).is_integer()):
            raise _NotSymbolic
        return Ratio(*item.as_integer_ratio())
    return item if isinstance(item, Ratio) else Ratio(item, 1)


def _whole(item: Any) -> Dim:
    ratio = _ratio(item)
    if ratio.denominator != 1:
        raise _NotSymbolic
    return ratio.numerator


def _quotient(numerator: Dim, denominator: Dim) -> Any:
    if not isinstance(denominator, int) or denominator <= 0:
        raise _NotSymbolic
    if isinstance(numerator, int):
        return numerator / denominator
    whole = dims.exact_quotient(numerator, denominator)
    return Ratio(numerator, denominator) if whole is None else whole


def _exact(item: Any) -> tuple[Dim, int]:
    ratio = _ratio(item)
    if not ratio.is_exact:
        raise _NotSymbolic
    return ratio.numerator, ratio.denominator


def _add(x: Any, y: Any, sign: int = 1) -> Any:
    p, q = _ratio(x), _ratio(y)
    if p.denominator == q.denominator == 1:
        return p.numerator + sign * q.numerator
    if not (p.is_exact or q.is_exact):
        raise _NotSymbolic
    return _quotient(p.numerator * q.denominator + sign * q.numerator * p.denominator, p.denominator * q.denominator)


def _multiply(x: Any, y: Any) -> Any:
    (p, m), (q, n) = _exact(x), _exact(y)
    return p * q if m == n == 1 else _quotient(p * q, m * n)


def _divide(x: Any, y: Any) -> Any:
    (p, m), (q, n) = _exact(x), _exact(y)
    return _quotient(p * n, q * m)


def _floor_divide(x: Dim, y: Dim) -> Dim:
    if not (dims.at_least(y, 1) or dims.at_least(-1, y)):
        raise _NotSymbolic
    return x // y


def _truncate(x: Dim, y: Dim) -> Dim:
    if dims.at_least(-1, y):
        x, y = -x, -y
    if dims.at_least(x, 0):
        return _floor_divide(x, y)
    return _floor_divide(dims.maximum(x, 0), y) - _floor_divide(dims.maximum(-x, 0), y)


def _select(condition: Dim, x: Any, y: Any) -> Any:
    if isinstance(condition, int):
        return x if condition else y
    return _whole(y) + condition * (_whole(x) - _whole(y))


def _on_whole(function: Callable[..., Dim]) -> Callable[..., Dim]:
    return lambda *items: function(*map(_whole, items))


def _on_ratio(function: Callable[[Dim, Dim], Dim]) -> Callable[[Any], Dim]:
    return lambda item: function(_ratio(item).numerator, _ratio(item).denominator)


_RULES: dict[str, Callable[..., Any]] = {
    "add": _add,
    "sub": lambda x, y: _add(x, y, -1),
    "mul": _multiply,
    "div": _divide,
    "truncating_div": _truncate,
    "floor_div": _floor_divide,
    "minimum": _on_whole(dims.minimum),
    "maximum": _on_whole(dims.maximum),
    "equal": _on_whole(lambda x, y: dims.is_zero(x - y)),
    "not_equal": _on_whole(lambda x, y: 1 - dims.is_zero(x - y)),
    "greater": _on_whole(lambda x, y: dims.is_positive(x - y)),
    "greater_equal": _on_whole(lambda x, y: dims.is_positive(x - y + 1)),
    "lesser": _on_whole(lambda x, y: dims.is_positive(y - x)),
    "lesser_equal": _on_whole(lambda x, y: dims.is_positive(y - x + 1)),
    "floor": _on_ratio(dims.floor_divide),
    "ceil": _on_ratio(dims.ceil_divide),
    "to_int": _on_ratio(_truncate),
    "to_float": lambda x: x,
    "where": _select,
}


def evaluate(b: Builder, rule: str, inputs: list[Tensor], dtype: np.dtype) -> Tensor | None:
    """The result as dim expressions, or None where MXNet has to compute it."""
    if rule not in _RULES or all(x.dims is None for x in inputs) or dtype not in _DTYPES:
        return None
    if any(x.node or x.is_empty or x.is_weight or x.dtype not in _DTYPES for x in inputs):
        return None
    if np.prod(np.broadcast_shapes(*(x.shape for x in inputs))) > MAX_DIMS_CONTENT:  # type: ignore[arg-type]
        return None
    columns = np.broadcast(*map(content, inputs))
    try:
        items = [_RULES[rule](*column) for column in columns]
    except _NotSymbolic:
        return None
    for item in items:
        dim = item.numerator if isinstance(item, Ratio) else item
        if isinstance(dim, int | Expr) and (
            dims.is_unwieldy(dim) or any(not -(2**63) <= factor < 2**63 for factor in dims.terms(dim).values())
        ):
            return None
    return b.from_dims(np.array(items, dtype=object).reshape(columns.shape), dtype)
