"""How far one array is from another."""

from __future__ import annotations

import math

import numpy as np

from onnx_mx_import.text import shape_text


def distance(expected: np.ndarray, actual: np.ndarray) -> tuple[float, str]:
    """The largest difference as a share of the expected peak, and words for a difference that no tolerance covers."""
    if expected.shape != actual.shape:
        return math.inf, f"shape {shape_text(actual.shape)}, expected {shape_text(expected.shape)}"
    if expected.dtype != actual.dtype:
        return math.inf, f"type {actual.dtype}, expected {expected.dtype}"
    if expected.dtype.kind != "f":
        wrong = np.count_nonzero(expected != actual)
        return (math.inf, f"{wrong} of {expected.size} values differ") if wrong else (0.0, "")
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return math.inf, "NaN or infinity in different places"
    # An attention mask's fill, such as the lowest float, is no peak: it would hide every other difference.
    fill = finite & (np.abs(expected) >= np.finfo(expected.dtype).max / 2) & (expected == actual)
    wanted, got = (array[finite & ~fill].astype(np.float64) for array in (expected, actual))
    peak = np.abs(wanted).max(initial=0)
    return float(np.abs(wanted - got).max(initial=0) / (peak or 1)), ""
