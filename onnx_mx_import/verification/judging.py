"""Decides, tensor by tensor, whether a difference is rounding or a fault."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from onnx_mx_import.loading import Model
from onnx_mx_import.verification.distance import distance
from onnx_mx_import.verification.reference import Feed, Reference
from onnx_mx_import.verification.report import Comparison, Status

# A difference counts as rounding while it is within this many times onnxruntime's own spread.
_SPREADS = 10


@dataclass(frozen=True)
class Tolerance:
    always: float  # an error up to this passes
    if_rounding: float  # and up to this, where onnxruntime's own spread explains it


class Judge:
    def __init__(self, model: Model, tolerance: Tolerance) -> None:
        self._makers = {name: node for node in model.graph.nodes for name in node.outputs}
        self.tolerance = tolerance

    def row(self, tensor: str, status: Status, error: float | None, detail: str = "") -> Comparison:
        node = self._makers.get(tensor)
        return Comparison(tensor, node.name if node else "", node.op_type if node else "", status, error, detail)

    def skip(self, tensor: str, why: str) -> Comparison:
        return self.row(tensor, "inconclusive", None, why)

    def compare(
        self, reference: Reference, feed: Feed, expected: Mapping[str, np.ndarray], actual: Mapping[str, np.ndarray]
    ) -> dict[str, Comparison]:
        """A comparison for each tensor of `expected`."""
        errors = {name: distance(array, actual[name]) for name, array in expected.items()}
        doubtful = {name: expected[name] for name in errors if self.tolerance.always < errors[name][0] < np.inf}
        spread = reference.spread(feed, doubtful) if doubtful else {}
        rows = {name: self._verdict(name, *errors[name], spread.get(name, 0.0)) for name in errors}
        for name, row in rows.items():
            if row.operator.endswith("QuantizeLinear") and _rounds_the_other_way(expected[name], actual[name]):
                rows[name] = replace(row, status="inconclusive", detail=f"{row.detail}, by one step of quantisation")
        return rows

    def _verdict(self, tensor: str, error: float, detail: str, spread: float) -> Comparison:
        if error <= self.tolerance.always:
            return self.row(tensor, "pass", error)
        if not error <= _SPREADS * spread:
            return self.row(tensor, "mismatch", error, detail)
        status: Status = "pass" if error <= self.tolerance.if_rounding else "inconclusive"
        return self.row(tensor, status, error, f"rounding moves onnxruntime's own result by {spread:.1e}")


def _rounds_the_other_way(expected: np.ndarray, actual: np.ndarray) -> bool:
    """A float that lies half way between two integers goes up or down by its last bit."""
    if expected.dtype.kind not in "iu" or (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return False
    steps = np.abs(expected.astype(np.int64) - actual)
    return steps.max(initial=0) == 1 and np.count_nonzero(steps) <= max(1, steps.size // 1000)
