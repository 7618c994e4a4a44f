"""The few calls into MXNet's C API and its OpenMP library that its Python API lacks."""

from __future__ import annotations

import ctypes
import itertools
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from onnx_mx_import.mxnet_runtime import import_mxnet

_OMP_PAUSE_SOFT = 1
_NO_SKIP = ctypes.pointer(ctypes.c_int(7))  # of MXNet's FnProperty
_thread = threading.local()
_keys = itertools.count(1)
_waiting: dict[int, Callable[[], None]] = {}


def view(array: Any) -> np.ndarray:
    """Waits for an MXNet array, and gives its memory without a copy."""
    base, address = import_mxnet().base, ctypes.c_void_p()
    array.wait_to_read()
    base.check_call(base._LIB.MXNDArrayGetData(array.handle, ctypes.byref(address)))
    if not address.value:
        return array.asnumpy()
    return np.asarray(_Memory(array, address.value))


def upload(array: np.ndarray, ctx: Any) -> Any:
    """A copy in MXNet. MXNet's own copy would give the calling thread a team: see `end_team`."""
    mx = import_mxnet()
    result = mx.nd.empty(array.shape, ctx, array.dtype.name)
    view(result)[...] = array
    return result


def placeholder() -> Any:
    """An array without shape or type, which takes them from the first result that is written to it."""
    mx, handle = import_mxnet(), ctypes.c_void_p()
    mx.base.check_call(mx.base._LIB.MXNDArrayCreateNone(ctypes.byref(handle)))
    return mx.nd.NDArray(handle)


class _Memory:
    """Keeps the MXNet array alive for as long as NumPy uses it."""

    def __init__(self, array: Any, address: int) -> None:
        self._array = array
        typestr = np.dtype(array.dtype).str
        self.__array_interface__ = {"data": (address, False), "shape": array.shape, "typestr": typestr, "version": 3}


def end_team() -> None:
    """Ends the calling thread's idle OpenMP threads. The next parallel region starts new ones.

    Idle ones spin for some milliseconds. And once a process has more of them than cores, all sleep between operators.
    """
    if pause := getattr(import_mxnet().base._LIB, "omp_pause_resource_all", None):  # from GCC 9
        pause(_OMP_PAUSE_SOFT)


def set_threads(count: int) -> None:
    """Sets the size of the calling thread's team."""
    import_mxnet().base._LIB.MXSetNumOMPThreads(count)


def call_on(ctx: Any, after: Sequence[Any], function: Callable[[], None]) -> None:
    """Has the thread that computes for a context call `function`, once these arrays are done or have failed."""
    key, context = next(_keys), (ctypes.c_int32 * 2)(ctx.device_typeid, ctx.device_id)
    reads = _handles(after), len(after)
    _waiting[key] = function
    _briefly("MXEnginePushSyncND", _call, ctypes.c_void_p(key), None, context, *reads, None, 0, _NO_SKIP, 0, None)


def bind(cached_op: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[[], None]:
    """A call that starts the operator on these arrays, which the caller must keep alive."""
    results = ctypes.pointer(ctypes.c_int(len(outputs))), ctypes.pointer(ctypes.pointer(_handles(outputs)))
    return partial(_briefly, "MXInvokeCachedOp", cached_op.handle, len(inputs), _handles(inputs), *results)


def check(array: Any) -> None:
    """Raises what went wrong with an array that is done."""
    _briefly("MXNDArrayWaitToRead", array.handle)


def _briefly(name: str, *arguments: Any) -> None:
    """Keeps Python's lock during the call. Workers that pass it back and forth put each other to sleep."""
    if getattr(_locking_library(), name)(*arguments):
        import_mxnet().base.check_call(-1)


@cache
def _locking_library() -> ctypes.PyDLL:
    library = import_mxnet().base._LIB
    return ctypes.PyDLL(library._name, handle=library._handle)


def _handles(arrays: Sequence[Any]) -> Any:
    return (ctypes.c_void_p * len(arrays))(*[array.handle for array in arrays])


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
def _call(_: int, key: int) -> None:
    if not hasattr(_thread, "is_kept"):
        # Python would make and free a state for this thread in every call, and unmapping that stalls all cores.
        ctypes.pythonapi.PyGILState_Ensure()
        _thread.is_kept = True
    _waiting.pop(key)()
