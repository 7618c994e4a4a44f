import numpy as np
import pytest
from onnx import helper

import onnx_mx_import
from tests.support import check_model, check_node, make_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape, seeded


def random_top_k(rng):
    shape = list(random_shape(rng, 1, 4, 3))
    axis = int(rng.integers(-len(shape), len(shape)))
    shape[axis] = size = pick(rng, 1, 5, 17, 70)
    x = random_array(rng, shape, pick(rng, "float32", "float64", "int32", "int64")).round()
    k = min(pick(rng, 0, 1, 3, size), size)
    keywords = {"outputs": 2, "axis": axis}
    return pick(
        rng,
        ("TopK", [x.astype("float32")], keywords | {"k": max(k, 1), "opset": 1}),
        ("TopK", [x, [k]], keywords | {"constants": [1], "largest": pick(rng, 0, 1), "opset": pick(rng, 11, 24)}),
        ("TopK", [x, [k]], keywords | {"largest": pick(rng, 0, 1), "dynamic": {0: [0]}, "dynamic_shapes": True}),
    )


def random_unique(rng):
    x = random_array(rng, random_shape(rng, 1, 3, 7), pick(rng, "float32", "int64", "int8")).round() % pick(rng, 2, 9)
    axis = pick(rng, {}, {"axis": int(rng.integers(-x.ndim, x.ndim))})
    return "Unique", [x], axis | {"sorted": pick(rng, 0, 1), "outputs": 4, "dynamic_shapes": True}


@pytest.mark.parametrize(("make", "count"), [(random_top_k, 30), (random_unique, 16)])
def test_random_nodes(make, count):
    check_random_nodes(make, count)


@pytest.mark.parametrize("size", [17, 200])
def test_ties_keep_their_order(size):
    check_node("TopK", [np.zeros(size, "float32"), [3]], constants=[1], outputs=2)


@pytest.mark.parametrize("k", [2, 40])
def test_int64_is_exact(k):
    x = np.random.default_rng(0).permutation(40) + 2**62
    check_node("TopK", [np.stack([x, -x]), [k]], constants=[1], outputs=2)


def test_nan_is_largest_and_does_not_break_the_sort():
    for _, rng in seeded(8):
        x = rng.choice(np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1]), (3, pick(rng, 40, 500)))
        k, largest = pick(rng, 1, 4, 30), pick(rng, 0, 1)
        rank = np.nan_to_num(x, nan=3, posinf=2, neginf=-2)
        index = np.argsort(-rank if largest else rank, kind="stable")[:, :k]
        model, feeds = node_model("TopK", [x, [k]], constants=[1], outputs=2, largest=largest)
        check_model(model, feeds, expected=[[np.take_along_axis(x, index, 1), index]])


def test_a_long_axis_needs_no_quadratic_memory():
    x = np.random.default_rng(0).integers(0, 1000, 200_000).astype("float32")
    check_node("TopK", [x, [30_000]], constants=[1], outputs=2, ways=["load"])


@pytest.mark.parametrize("k", [-1, 4, 2**62])
def test_k_out_of_range_stops_the_run(k):
    model, feeds = node_model("TopK", [np.zeros(3, "float32"), [k]], outputs=2)
    with pytest.raises(onnx_mx_import.RunError, match="k is negative or larger"):
        onnx_mx_import.load(model).run(feeds)


def test_unique_counts_nan_once():
    x = np.float32([np.nan, 1, np.inf, np.nan, 1])
    model, feeds = node_model("Unique", [x], outputs=4)
    expected = [np.float32([1, np.inf, np.nan]), [1, 2, 0], [2, 0, 1, 2, 0], [2, 1, 2]]
    check_model(model, feeds, expected=[expected], dynamic_shapes=True)


def test_k_from_a_shape_stays_in_reach_of_module():
    nodes = [
        helper.make_node("Shape", ["x"], ["size"]),
        helper.make_node("Min", ["size", "limit"], ["k"]),
        helper.make_node("TopK", ["x", "k"], ["values", "indices"]),
    ]
    model, rng = make_model(nodes, {"x": ("float32", ["n"])}, nodes[2].output, {"limit": [5]}), np.random.default_rng(0)
    check_model(model, *({"x": random_array(rng, (size,)).round()} for size in (1, 5, 30)))
