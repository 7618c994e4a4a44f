import numpy as np
import pytest

from tests.support import check_model, check_node, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape


def random_matmul(rng):
    batch, (m, k, n) = random_shape(rng, 0, 3, 3), rng.integers(1, 6, 3)
    left, right = (tuple(pick(rng, 1, size) for size in batch[rng.integers(len(batch) + 1) :]) for _ in range(2))
    shapes = pick(rng, (k,), (*left, m, k), (*left, m, k)), pick(rng, (k,), (*right, k, n), (*right, k, n))
    dtype = pick(rng, "float32", "float32", "float64", "int32", "int64")
    return "MatMul", [random_array(rng, shape, dtype) for shape in shapes], {"constants": pick(rng, (), (0,), (1,))}


def random_gemm(rng):
    (m, k, n), (trans_a, trans_b) = rng.integers(1, 9, 3), rng.integers(0, 2, 2).tolist()
    c = pick(rng, None, *(random_array(rng, shape) for shape in ((), (n,), (n,), (m, 1), (m, n))))
    inputs = [random_array(rng, (k, m) if trans_a else (m, k)), random_array(rng, (n, k) if trans_b else (k, n)), c]
    keywords = {"transA": trans_a, "transB": trans_b, "constants": pick(rng, (), (1,), (1, 2), (1, 2))}
    return "Gemm", inputs, keywords | pick(rng, {}, {"alpha": 0.3, "beta": -2.0})


def random_norm(rng):
    shape = (pick(rng, 1, 3), pick(rng, 4, 16), *(size + 2 for size in random_shape(rng, 0, 3)))
    x, axis = random_array(rng, shape) * 3 + 1, int(rng.integers(1, len(shape)))
    channel = [random_array(rng, shape[1]) for _ in range(3)] + [rng.uniform(0.1, 2, shape[1]).astype("f")]
    tail = [random_array(rng, shape[axis:]) for _ in range(2)]
    keywords = {"constants": pick(rng, (), (1, 2, 3, 4))} | pick(rng, {}, {"epsilon": 0.1}, {"epsilon": 1e-12})
    return pick(
        rng,
        ("BatchNormalization", [x, *channel], keywords),
        ("InstanceNormalization", [x, *channel[:2]], keywords),
        ("GroupNormalization", [x, *channel[:2]], keywords | {"num_groups": 2}),
        ("LayerNormalization", [x, *tail[: pick(rng, 1, 2)]], keywords | {"axis": axis, "outputs": pick(rng, 1, 3)}),
        ("RMSNormalization", [x, tail[0]], keywords | {"axis": axis, "opset": 23}),
        ("LpNormalization", [x], {"axis": axis, "p": pick(rng, 1, 2)}),
        ("MeanVarianceNormalization", [x], {"axes": [0, axis]}),
        ("LRN", [random_array(rng, (2, 6, 3, 3))], {"size": pick(rng, 1, 3, 5), "alpha": 0.5, "beta": 0.6}),
    )


@pytest.mark.parametrize(("make", "count"), [(random_matmul, 50), (random_gemm, 30), (random_norm, 60)])
def test_random_nodes(make, count):
    check_random_nodes(make, count)


@pytest.mark.parametrize("op_type", ["MatMul", "Gemm"])
def test_fed_weights_are_read_on_each_call(op_type):
    rng = np.random.default_rng(0)
    model, feeds = node_model(op_type, [random_array(rng, (3, 8)), random_array(rng, (8, 8))])
    check_model(model, feeds, {name: random_array(rng, x.shape) for name, x in feeds.items()})


def test_lp_normalization_adds_no_epsilon():
    check_node("LpNormalization", [np.float32([[3e-6, 4e-6], [0, 0]])])


@pytest.mark.parametrize("shape", [(2, 6, 5), (1, 6, 2, 2)])
def test_lrn_of_even_size_follows_the_specification(shape):
    x = random_array(np.random.default_rng(0), shape)
    sums = np.stack([(x[:, max(c - 1, 0) : c + 3] ** 2).sum(1) for c in range(6)], 1)
    model, feeds = node_model("LRN", [x], size=4, alpha=0.8)
    check_model(model, feeds, expected=[[x / (1 + 0.2 * sums) ** 0.75]])
