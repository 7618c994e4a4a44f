"""What `load` returns."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from onnx_mx_import.checkpoint import Checkpoint
from onnx_mx_import.mxnet_runtime import import_mxnet
from onnx_mx_import.runner.engine import Engine
from onnx_mx_import.runner.failures import explain
from onnx_mx_import.runner.feeds import check_feeds
from op_translations.core.errors import Error, RunError

# MXNet's executors, and the errors that its engine keeps for later, are shared by the whole process.
_MXNET_LOCK = threading.RLock()
# A fork or an exit waits for MXNet's threads, which need Python during a run. So the run must end first.
atexit.register(_MXNET_LOCK.acquire)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_MXNET_LOCK.acquire, after_in_parent=_MXNET_LOCK.release, after_in_child=_MXNET_LOCK.release
    )


class Runner:
    def __init__(self, checkpoint: Checkpoint, convert_again: Callable[..., Checkpoint] | None = None) -> None:
        self.signature = checkpoint.signature
        self._symbol_json = checkpoint.symbol_json
        self._convert_again = convert_again
        self._exact: Runner | None = None  # the latest conversion for one set of shapes
        with _using_mxnet(self._symbol_json):
            self._engine = Engine(checkpoint)

    def check_inputs(self, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        return check_feeds(self.signature.inputs, inputs)

    def run(self, inputs: Mapping[str, Any]) -> list[np.ndarray]:
        """The outputs in ONNX's order, with its shapes and dtypes."""
        feeds = self.check_inputs(inputs)
        try:
            return self._execute(feeds)
        except RunError as error:
            if not self._convert_again:
                raise
            failure = error
        # With every size known, empty tensors fold away, and a size that the model cannot take is traced to its node.
        # Without the passes, their assumptions are gone too.
        exact = self._exact
        if not exact or any(feeds[x.name].shape != x.shape for x in exact.signature.inputs):
            shapes = {name: array.shape for name, array in feeds.items()}
            try:
                checkpoint = self._convert_again(input_shapes=shapes, optimize=False, precision="float32")
            except Error as error:
                raise RunError(f"The model cannot run on inputs of these shapes. {error}") from failure
            exact = self._exact = Runner(checkpoint)
        return exact.run(feeds)

    def _execute(self, feeds: dict[str, np.ndarray]) -> list[np.ndarray]:
        arrays = {x.variable: np.atleast_1d(feeds[x.name]) for x in self.signature.inputs if x.variable}
        for x in self.signature.inputs:
            if x.variable and not feeds[x.name].size:
                raise RunError(
                    f"The input {x.name!r} is empty, which an MXNet checkpoint cannot take. "
                    "Load the ONNX model instead, or convert it with that dim pinned to 0."
                )
        with _using_mxnet(self._symbol_json):
            results = self._engine.run(arrays)
        return [y if port.shape else y.reshape(()) for port, y in zip(self.signature.outputs, results)]


@contextmanager
def _using_mxnet(symbol_json: str) -> Iterator[None]:
    with _MXNET_LOCK:
        try:
            yield
        except Error:
            raise
        except (RuntimeError, IndexError, ValueError) as error:  # MXNetError is a RuntimeError
            _forget_errors()
            raise RunError(explain(str(error), symbol_json)) from None


def _forget_errors() -> None:
    """MXNet would raise them again in a later, sound call."""
    while True:
        with suppress(RuntimeError, IndexError, ValueError):
            return import_mxnet().nd.waitall()
