"""Runs the ONNX model in onnxruntime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime as ort

from onnx_mx_import.loading import Model
from onnx_mx_import.loading.file import ModelFile
from onnx_mx_import.verification.cut_proto import cut_proto
from onnx_mx_import.verification.distance import distance

Feed = Mapping[str, np.ndarray]
_FATAL_ONLY = 4


class Refusal(Exception):
    """onnxruntime does not take the model, or these inputs."""


class Reference:
    """The model, cut at the given tensors."""

    def __init__(self, file: ModelFile, model: Model, outputs: Sequence[str]) -> None:
        self._outputs = list(dict.fromkeys(outputs))
        self._proto, arrays = cut_proto(file, model, self._outputs)
        self._weights = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
        # Unoptimised, so that every operator computes just what its specification says.
        self._session = self._open(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)

    def run(self, feed: Feed) -> dict[str, Any]:
        return self._run(self._session, feed)

    def spread(self, feed: Feed, expected: Mapping[str, np.ndarray]) -> dict[str, float]:
        """How far rounding alone moves each tensor: with onnxruntime's own optimisations, and inputs off by an ulp."""
        rng = np.random.default_rng(0)
        try:
            again = self._run(self._optimised_session, {name: _nudge(array, rng) for name, array in feed.items()})
        except Refusal:
            return dict.fromkeys(expected, 0.0)
        errors = {name: distance(array, again[name])[0] for name, array in expected.items()}
        return {name: error if np.isfinite(error) else 0.0 for name, error in errors.items()}

    @cached_property
    def _optimised_session(self) -> ort.InferenceSession:
        return self._open(ort.GraphOptimizationLevel.ORT_ENABLE_ALL)

    def _open(self, level: ort.GraphOptimizationLevel) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.graph_optimization_level = level
        options.log_severity_level = _FATAL_ONLY
        options.enable_cpu_mem_arena = False  # an arena would keep the memory of the largest run
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        try:
            return ort.InferenceSession(self._proto, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no other base
            raise Refusal(str(error)) from error

    def _run(self, session: ort.InferenceSession, feed: Feed) -> dict[str, Any]:
        options = ort.RunOptions()
        options.log_severity_level = _FATAL_ONLY
        taken = {info.name for info in session.get_inputs()}
        try:
            results = session.run(self._outputs, {name: feed[name] for name in taken & feed.keys()}, options)
        except Exception as error:
            raise Refusal(str(error)) from error
        return dict(zip(self._outputs, results))


def is_numeric(result: object) -> bool:
    return isinstance(result, np.ndarray) and result.dtype.kind in "biuf"


def _nudge(array: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if array.dtype.kind != "f":
        return array
    factor = 1 + np.finfo(array.dtype).eps * rng.integers(-1, 2, array.shape)
    # Whole numbers may be masks, counts or switches, which rounding does not move.
    return np.where(array == np.round(array), array, array * factor).astype(array.dtype)
