"""Det."""

import numpy as np

from op_translations.core import Builder, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import FLOAT64


@translates("Det", handles_empty=True)
def det(b: Builder, x: Tensor) -> Tensor:
    if x.rank < 2:
        raise InvalidModelError("its input needs at least two axes")
    *batch, rows, columns = x.shape
    x = b.guard(x, b.not_equal(b.from_dims(rows), columns), "its matrices are not square")
    if rows == 0:
        return b.full(batch, 1, x.dtype)
    stack = b.reshape(b.cast(x, FLOAT64), (dims.product(batch), rows, columns))
    result = b.op("_linalg_det", [stack], stack.shape[:1], fold=np.linalg.det)
    return b.where(b.has_elements((rows,)), b.cast(b.reshape(result, batch), x.dtype), 1)
