"""From tensor protos to arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from onnx_mx_import.loading.external import ExternalData
from op_translations.core.emitter import MAX_ELEMENTS, MAX_RANK
from op_translations.core.errors import InvalidModelError, UnsupportedError

# How many bytes all sparse tensors of a model may gain by being made dense.
MAX_SPARSE_GROWTH = 2**29
_PACKED_BITS = {"INT2": 2, "UINT2": 2, "INT4": 4, "UINT4": 4, "FLOAT4E2M1": 4, "FLOAT6E2M3": 6, "FLOAT6E3M2": 6}


class TensorReader:
    def __init__(self, external: ExternalData) -> None:
        self._external = external
        self._sparse_growth = 0

    def dense(self, tensor: TensorProto) -> np.ndarray:
        count = _count(tensor.name, tensor.dims)
        if tensor.data_type not in helper.get_all_tensor_dtypes():
            raise InvalidModelError(
                f"Tensor {tensor.name!r} has the unknown element type {tensor.data_type}. "
                "Upgrade the onnx package, or export the model again."
            )
        try:
            if tensor.data_location == TensorProto.EXTERNAL and not tensor.HasField("raw_data"):
                return self._read_external(tensor, count)
            if tensor.data_location == TensorProto.EXTERNAL:  # loaded by the caller, who left the mark
                tensor = _inline(tensor, tensor.raw_data)
            return numpy_helper.to_array(tensor)
        except (ValueError, TypeError) as error:
            raise InvalidModelError(
                f"The data of tensor {tensor.name!r} does not fit its type and its shape {tuple(tensor.dims)}: "
                f"{error}. Export the model again."
            ) from error

    def sparse(self, tensor: onnx.SparseTensorProto) -> np.ndarray:
        name = tensor.values.name
        count = _count(name, tensor.dims)
        values, indices = self.dense(tensor.values), self.dense(tensor.indices)
        self._sparse_growth += max(count - values.size, 0) * values.itemsize
        if self._sparse_growth > MAX_SPARSE_GROWTH:
            raise UnsupportedError(
                f"Sparse tensor {name!r} of shape {tuple(tensor.dims)} would become a huge dense constant: "
                f"sparse tensors may grow by {MAX_SPARSE_GROWTH >> 20} MB in all.",
                "Save the model with dense initializers.",
            )
        try:
            if indices.ndim == 2:
                indices = np.ravel_multi_index(tuple(indices.T), tuple(tensor.dims))
            if indices.shape != values.shape or (indices < 0).any():
                raise ValueError("each value needs one index, of 0 or more")
            array = np.zeros(count, values.dtype)
            array[indices] = values
            return array.reshape(tuple(tensor.dims))
        except (ValueError, TypeError, IndexError) as error:
            raise InvalidModelError(
                f"Sparse tensor {name!r} has invalid indices: {error}. Export the model again."
            ) from error

    def _read_external(self, tensor: TensorProto, count: int) -> np.ndarray:
        bits = _PACKED_BITS.get(TensorProto.DataType.Name(tensor.data_type))
        if bits:
            return numpy_helper.to_array(_inline(tensor, self._external.read(tensor, -(-count * bits // 8)).tobytes()))
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        return self._external.read(tensor, count * dtype.itemsize).view(dtype).reshape(tuple(tensor.dims))


def _inline(tensor: TensorProto, data: bytes) -> TensorProto:
    return TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data)


def _count(name: str, dims: Sequence[int]) -> int:
    """The number of elements, checked before any memory is spent on them."""
    if len(dims) > MAX_RANK or any(dim < 0 for dim in dims):
        raise InvalidModelError(
            f"Tensor {name!r} has the invalid shape {tuple(dims[: MAX_RANK + 1])}. Export the model again."
        )
    count = math.prod(dims)
    if count > MAX_ELEMENTS:
        raise UnsupportedError(
            f"Tensor {name!r} of shape {tuple(dims)} has {count} elements, past MXNet's limit of 2^31.",
            "Split it into smaller tensors before exporting.",
        )
    return count
