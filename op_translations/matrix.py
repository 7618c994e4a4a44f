"""Matrix products."""

from op_translations.core import Builder, InvalidModelError, Tensor, translates
from op_translations.core.dtypes import FLOAT64


@translates("MatMul", handles_empty=True)
def matmul(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.matmul(x, y)


@translates("Gemm")
def gemm(
    b: Builder,
    x: Tensor,
    y: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Tensor:
    if x.rank != 2 or y.rank != 2:
        raise InvalidModelError("its first two inputs must be matrices")
    x = b.transpose(x, (1, 0)) if transA else x
    c = None if beta == 0 else c
    if y.varies:
        product = b.matmul(x, b.transpose(y, (1, 0)) if transB else y)
    else:
        weight = y if transB else b.transpose(y, (1, 0))
        if alpha == beta == 1 and c is not None and c.shape == weight.shape[:1]:
            return b.dense(x, weight, c)
        product = b.dense(x, weight)
    dtype = x.dtype if x.is_float or alpha % 1 == beta % 1 == 0 else FLOAT64
    result = b.cast(product, dtype) * alpha
    return b.cast(result if c is None else result + b.cast(c, dtype) * beta, x.dtype)
