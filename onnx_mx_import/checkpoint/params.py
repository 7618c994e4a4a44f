"""MXNet's .params format, as mx.nd.save writes it in legacy shape mode."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from op_translations.core.dtypes import MXNET_TYPE_CODES

_LIST_MAGIC = 0x112
_LEGACY_MAGIC = 0xF993FAC9
_NP_SHAPE_MAGIC = 0xF993FACA  # the same layout, written under mx.np_shape()
_DENSE = 0
_CPU = (1, 0)
DTYPES = {code: dtype.name for dtype, code in MXNET_TYPE_CODES.items()}


def write_params(stream: BinaryIO, arrays: Mapping[str, np.ndarray]) -> None:
    """Raises ValueError for an array that the format cannot hold."""
    stream.write(struct.pack("<QQQ", _LIST_MAGIC, 0, len(arrays)))
    for name, array in arrays.items():
        if array.dtype not in MXNET_TYPE_CODES or array.ndim == 0 or array.size == 0:
            raise ValueError(f"MXNet cannot store {name!r}, of type {array.dtype} and shape {array.shape}")
        flag = MXNET_TYPE_CODES[array.dtype]
        stream.write(struct.pack(f"<Iii{array.ndim}qiii", _LEGACY_MAGIC, _DENSE, array.ndim, *array.shape, *_CPU, flag))
        stream.write(np.ascontiguousarray(array).data)
    stream.write(struct.pack("<Q", len(arrays)))
    for name in arrays:
        encoded = name.encode()
        stream.write(struct.pack("<Q", len(encoded)) + encoded)


def read_params(stream: BinaryIO) -> dict[str, np.ndarray]:
    """Raises ValueError for a file that is not whole or not of this format."""
    end = os.fstat(stream.fileno()).st_size

    def take(size: int) -> np.ndarray:
        if not 0 <= size <= end - stream.tell():
            raise ValueError("it is truncated")
        data = np.empty(size, np.uint8)
        stream.readinto(data)  # type: ignore[attr-defined]
        return data

    def unpack(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, take(struct.calcsize(layout)).data)

    def read_array() -> np.ndarray:
        magic, storage, rank = unpack("<Iii")
        if magic not in (_LEGACY_MAGIC, _NP_SHAPE_MAGIC) or storage != _DENSE or not 0 < rank <= 32:
            raise ValueError("it holds an array that is sparse, without a shape, or damaged")
        *shape, _, _, flag = unpack(f"<{rank}qiii")
        if flag not in DTYPES:
            raise ValueError(f"it holds an array of the unknown type {flag}")
        dtype = np.dtype(DTYPES[flag])
        return take(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)

    magic, _, count = unpack("<QQQ")
    if magic != _LIST_MAGIC:
        raise ValueError("it is not an MXNet parameter file")
    arrays = [read_array() for _ in range(count)]
    if unpack("<Q") != (count,):
        raise ValueError("its arrays have no names")
    return {take(*unpack("<Q")).tobytes().decode(): array for array in arrays}
