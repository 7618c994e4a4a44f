import numpy as np
import pytest
from numpy import float32, inf, int64, nan

from onnx_mx_import.verification.distance import distance

LOWEST = np.finfo(float32).min


@pytest.mark.parametrize(
    ("expected", "actual", "error"),
    [
        (float32([1, -4]), float32([2, -4]), 0.25),
        (float32([1e-9, 0]), float32([0, 0]), 1),
        (float32([0, 0]), float32([0, 0.5]), 0.5),
        (float32([nan, -inf, 2]), float32([nan, -inf, 1]), 0.5),
        (float32([LOWEST, 2]), float32([LOWEST, 1]), 0.5),
        (float32([LOWEST, 2]), float32([0, 2]), 1),
        (float32([1, 2]), float32([1, nan]), inf),
        (float32([inf]), float32([-inf]), inf),
        (float32([1, 1]), float32([1]), inf),
        (np.array(1, float32), float32([1]), inf),
        (int64([1]), float32([1]), inf),
        (int64([2**60]), int64([2**60 + 1]), inf),
        (float32([]), float32([]), 0),
    ],
)
def test_distance(expected, actual, error):
    assert distance(expected, actual)[0] == error
