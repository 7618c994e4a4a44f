"""The one place that imports MXNet. Converting never needs it."""

from __future__ import annotations

import sys
from typing import Any


def restore_numpy_bool() -> None:
    """MXNet reads np.bool on import, and every NumPy 1.x for Python 3.12 lacks it."""
    if sys.version_info[:2] == (3, 12):
        import numpy

        vars(numpy).setdefault("bool", bool)


def import_mxnet() -> Any:
    try:
        import mxnet
    except (ImportError, OSError, AttributeError) as error:
        from op_translations.core.errors import RunError

        raise RunError(
            f"MXNet cannot be imported: {error}. It needs Python 3.10 to 3.12 with mxnet 1.9.1, NumPy below 1.24 "
            "(below 2 on Python 3.12), libgomp1 and libquadmath0. Converting with onnx2mx works without it."
        ) from error
    return mxnet


def to_mxnet(array: Any) -> Any:
    """Without its dtype, MXNet would make the array float32. The name serves for NumPy's `longlong` too."""
    return import_mxnet().nd.array(array, dtype=array.dtype.name)
