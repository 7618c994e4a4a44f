"""Checks that a stock symbol makes while it runs."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from op_translations.core.dtypes import INT32, held
from op_translations.core.errors import InvalidModelError
from op_translations.core.values import Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder


def guard(b: Builder, x: Tensor, failed: Tensor, reason: str) -> Tensor:
    """`x`, but the run stops first if any element of the bool tensor `failed` is set."""
    if x.is_empty or (one := _check(b, failed, reason, x.dtype)) is None:
        return x
    # Where the check is off, zeros keep a bad index from the operator that it protects.
    return _scale(b, x, one if b.live is None else one * b.cast(b.live, x.dtype))


def _check(b: Builder, failed: Tensor, reason: str, dtype: np.dtype) -> Tensor | None:
    """A 1 that MXNet cannot compute if the check fails, or None if it is known to pass.

    No operator raises a message of our choosing. So the check reads an index that is out of range, and its node's
    `__check__` attribute pairs the number in MXNet's error with the reason.
    """
    if failed.is_empty:
        return None
    failed = b.reduce("max", failed) & b.has_elements(failed.shape)
    if failed.value is not None and not failed.value:
        return None
    if b.live is not None:
        failed &= b.live
    elif failed.value is not None and not b.scope.parent:
        raise InvalidModelError(reason)
    # The first node to ask is the one at which the run would stop.
    return b.once(("check", failed, reason, dtype), lambda: _read_out_of_range(b, failed, reason, dtype))


def _read_out_of_range(b: Builder, failed: Tensor, reason: str, dtype: np.dtype) -> Tensor:
    message = f"{b.call.description}: {reason}"
    code = 10**6 + zlib.crc32(message.encode(errors="replace")) % 10**7
    index = b.reshape(b.cast(failed, INT32) * code, (1, 1))
    one = b.op("_ones", [], (), dtype, shape=(1,), dtype=held(dtype).name)
    return b.op("gather_nd", [one, index], (), __check__=f"{code} {message}")


def require(b: Builder, holds: Tensor, reason: str) -> None:
    """Stop the run unless `holds`, whatever the outputs are made from. For assumptions that shapes rest on."""
    if (check := _check(b, ~holds, reason, INT32)) is not None:
        b.scope.checks.append(check)


def after_checks(b: Builder, x: Tensor) -> Tensor:
    """An output of the current scope, which waits for all that `require` asked for there."""
    for check in dict.fromkeys(b.scope.checks):
        x = x if x.is_empty else _scale(b, x, b.cast(check, x.dtype))
    return x


@contextmanager
def only_if(b: Builder, condition: Tensor) -> Iterator[None]:
    """For work that runs regardless, but whose results count only if a bool scalar is set. Else its checks pass."""
    outer, memo = b.live, dict(b.scope.memo)
    if condition.value is None or not condition.value:
        b.live = condition if outer is None else outer & condition
    try:
        yield
    finally:
        b.live, b.scope.memo = outer, memo  # nothing that counts may reuse this work


def depend(b: Builder, x: Tensor, other: Tensor) -> Tensor:
    """`x`, with `other` kept in the graph as something that it needs."""
    size = b.op("size_array", [other], (), "int64")
    return _scale(b, x, b.cast(size > -1, x.dtype))


def _scale(b: Builder, x: Tensor, one: Tensor) -> Tensor:
    return b.op("broadcast_mul", [x, b.op("BlockGrad", [one])])
