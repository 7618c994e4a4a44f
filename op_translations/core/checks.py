"""Checks that a stock symbol makes while it runs."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from op_translations.core.dtypes import INT32, held
from op_translations.core.errors import InvalidModelError
from op_translations.core.values import Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder


def guard(b: Builder, x: Tensor, failed: Tensor, reason: str) -> Tensor:
    """`x`, but the run stops first if any element of the bool tensor `failed` is set.

    No operator raises a message of our choosing. So the check reads an index that is out of range, and its node's
    `__check__` attribute pairs the number in MXNet's error with the reason.
    """
    if failed.is_empty or x.is_empty:
        return x
    failed = b.reduce("max", failed) & b.has_elements(failed.shape)
    if failed.value is not None and not failed.value:
        return x
    if b.live is not None:
        # Where the check is off, zeros keep a bad index from the operator that it protects.
        x, failed = _scale(b, x, b.cast(b.live, x.dtype)), failed & b.live
    if failed.value is not None and failed.value and not b.scope.parent:
        raise InvalidModelError(reason)
    message = f"{b.call.description}: {reason}"
    code = 10**6 + zlib.crc32(message.encode(errors="replace")) % 10**7
    index = b.reshape(b.cast(failed, INT32) * code, (1, 1))
    one = b.op("_ones", [], (), x.dtype, shape=(1,), dtype=held(x.dtype).name)
    return _scale(b, x, b.op("gather_nd", [one, index], (), __check__=f"{code} {message}"))


def require(b: Builder, holds: Tensor, reason: str) -> None:
    """Stop the run unless `holds`, whatever the outputs are made from. For assumptions that shapes rest on."""
    check = b.guard(b.constant(1, INT32), ~holds, reason)
    if check.node:
        b.scope.checks.append(check)


def after_checks(b: Builder, x: Tensor) -> Tensor:
    """An output of the current scope, which waits for all that `require` asked for there."""
    for check in dict.fromkeys(b.scope.checks):
        x = x if x.is_empty else _scale(b, x, b.cast(check, x.dtype))
    return x


@contextmanager
def only_if(b: Builder, condition: Tensor) -> Iterator[None]:
    """For work that runs regardless, but whose results count only if a bool scalar is set. Else its checks pass."""
    outer = b.live
    if condition.value is None or not condition.value:
        b.live = condition if outer is None else outer & condition
    try:
        yield
    finally:
        b.live = outer


def depend(b: Builder, x: Tensor, other: Tensor) -> Tensor:
    """`x`, with `other` kept in the graph as something that it needs."""
    size = b.op("size_array", [other], (), "int64")
    return _scale(b, x, b.cast(size > -1, x.dtype))


def _scale(b: Builder, x: Tensor, one: Tensor) -> Tensor:
    return b.op("broadcast_mul", [x, b.op("BlockGrad", [one])])
