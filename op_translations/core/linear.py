"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from op_translations.core import dims
from op_translations.core.arithmetic import operands
from op_translations.core.errors import InvalidModelError
from op_translations.core.values import Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder


def matmul(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """NumPy's matmul."""
    x, y = operands(b, x, y)
    if not (x.rank and y.rank):
        raise InvalidModelError("a matrix product takes no scalars")
    if y.rank == 1:
        return b.squeeze(b.matmul(x, b.unsqueeze(y, 1)), -1)
    if x.rank == 1:
        return b.squeeze(b.matmul(b.unsqueeze(x, 0), y), -2)
    inner = dims.agree(x.shape[-1], y.shape[-2])
    batch = dims.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    shape = (*batch, x.shape[-2], y.shape[-1])
    if inner == 0 or 0 in shape:
        return b.full(shape, 0, x.dtype)
    if (
        x.value is not None
        and y.value is not None
        and (folded := b.op("dot", [x, y], shape, fold=np.matmul)).node is None
    ):
        return folded
    if not x.is_float:
        return b.reduce("sum", b.unsqueeze(x, -1) * b.unsqueeze(y, -3), [-2])
    if 2 < y.rank <= x.rank and dims.product(y.shape[:-2]) == 1 != dims.product(batch) and not _is_fixed(y):
        y = b.reshape(y, y.shape[-2:])  # or it would be copied for each matrix of x
    if y.rank > 2:
        x, y = (b.expand(z, (*batch, 1, 1)) for z in (x, y))
        result = b.op("batch_dot", [x, y], shape)
    elif x.node is None or not _is_fixed(y):
        result = b.op("dot", [x, y], shape)
    else:
        result = b.dense(x, b.transpose(y, (1, 0)))
    return b.where(b.has_elements((inner,)), result, 0)


def dense(b: Builder, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, where the bias is a vector."""
    inputs = operands(b, x, weight) if bias is None else operands(b, x, weight, bias)
    if x.node is None or x.rank < 2 or not x.is_float or not _is_fixed(weight):
        product = b.matmul(x, b.transpose(weight, (1, 0)))
    elif bias is None or _is_fixed(bias):
        dims.agree(x.shape[-1], weight.shape[1])
        units = weight.shape[0]
        shape = x.shape_with(-1, units)
        return b.op("FullyConnected", inputs, shape, num_hidden=units, no_bias=bias is None, flatten=False)
    else:
        product = b.dense(x, weight)
    return product if bias is None else product + bias


def _is_fixed(weight: Tensor) -> bool:
    """Once fused, FullyConnected keeps the weights of its first call."""
    return not weight.varies and not weight.is_empty
