import numpy as np
import pytest

from tests.support import check_node, random_array
from tests.support.differential import check_random_nodes, pick, random_shape

KINDS = "Sum Mean Prod Max Min SumSquare L1 L2 LogSum LogSumExp".split()


def random_reduction(rng):
    kind = pick(rng, *KINDS)
    dtype = pick(rng, "float32", "float64", *["int32", "int64"] * (kind not in ("Prod", "LogSum", "LogSumExp")))
    x = random_array(rng, random_shape(rng, 0, 7, 3), dtype)
    x = np.abs(x) if kind == "LogSum" else x
    axes = rng.permutation(x.ndim)[: rng.integers(x.ndim + 1)] - pick(rng, 0, x.ndim)
    keywords = pick(rng, {}, {"keepdims": 0})
    if rng.random() < 0.4:
        return f"Reduce{kind}", [x], keywords | {"opset": 11} | ({"axes": axes.tolist()} if axes.size else {})
    return f"Reduce{kind}", [x, axes], keywords | {"constants": [1], "noop_with_empty_axes": pick(rng, 0, 1)}


def random_scan(rng):
    x = random_array(rng, random_shape(rng, 1, 5), pick(rng, "float32", "int32", "int64", "float64"))
    axis, (first, second) = int(rng.integers(-x.ndim, x.ndim)), rng.integers(0, 2, 2).tolist()
    running = {"exclusive": first, "reverse": second, "constants": [1], "opset": 26}
    return pick(
        rng,
        (pick(rng, "ArgMax", "ArgMin"), [x.round()], {"axis": axis, "keepdims": first, "select_last_index": second}),
        (pick(rng, "CumSum", "CumProd"), [x, np.int64(axis)], running),
    )


@pytest.mark.parametrize(("make", "count"), [(random_reduction, 80), (random_scan, 40)])
def test_random_nodes(make, count):
    check_random_nodes(make, count)


@pytest.mark.parametrize(("dtype", "position"), [("uint8", 299), ("float16", 2049)])
def test_arg_max_is_not_limited_by_the_dtype(dtype, position):
    check_node("ArgMax", [np.eye(1, position + 5, position, dtype)], axis=1)


@pytest.mark.parametrize("kind", ["Sum", "Max", "Min", "LogSumExp"])
def test_infinities(kind):
    check_node(f"Reduce{kind}", [np.float32([[-np.inf, -np.inf], [np.inf, 1], [-np.inf, 2]])], axes=[1], opset=11)
