"""ONNX's element types, and how MXNet holds them."""

from __future__ import annotations

import numpy as np
import onnx

from op_translations.core.errors import InvalidModelError, UnsupportedError

BOOL, UINT8, INT8, INT32, INT64 = map(np.dtype, ("bool", "uint8", "int8", "int32", "int64"))
FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("float16", "float32", "float64"))

# The dtypes of MXNet's arrays, with its numbers for them.
MXNET_TYPE_CODES = {FLOAT32: 0, FLOAT64: 1, FLOAT16: 2, UINT8: 3, INT32: 4, INT8: 5, INT64: 6, BOOL: 7}


def from_onnx(elem_type: int) -> np.dtype:
    try:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(elem_type))
    except KeyError:
        raise InvalidModelError(f"{elem_type} is not an ONNX element type") from None


def to_onnx(dtype: np.dtype) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(dtype)


def held(dtype: np.dtype) -> np.dtype:
    """The dtype in which MXNet computes: most of its operators reject bool and float16."""
    if dtype not in MXNET_TYPE_CODES:
        raise UnsupportedError(
            f"MXNet has no {'string' if dtype.kind in 'OSU' else dtype} tensors",
            f"export the model with one of {', '.join(map(str, MXNET_TYPE_CODES))} there.",
        )
    return UINT8 if dtype == BOOL else FLOAT32 if dtype == FLOAT16 else dtype


def limits(dtype: np.dtype) -> tuple[float, float]:
    """The lowest and the highest value, infinities included."""
    if dtype == BOOL:
        return 0, 1
    return (-np.inf, np.inf) if dtype.kind == "f" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
