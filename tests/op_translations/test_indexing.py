import numpy as np
import pytest

import onnx_mx_import
from tests.support import check_node, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape

DTYPES = "float32", "float32", "int64", "float64", "int32", "uint8"


def data(rng, *more_dtypes):
    return random_array(rng, random_shape(rng, 1, 4), pick(rng, *DTYPES, *more_dtypes))


def random_gather(rng):
    x = data(rng, "bool", "float16")
    axis = int(rng.integers(-x.ndim, x.ndim))
    size, dtype = x.shape[axis], pick(rng, "int64", "int32")
    keywords = {"axis": axis, "constants": pick(rng, (), (0,), (1,))}
    if rng.random() < 0.5:
        return "Gather", [x, rng.integers(-size, size, random_shape(rng, 0, 2), dtype)], keywords
    shape = [rng.integers(1, 7 if i == axis % x.ndim else dim + 1) for i, dim in enumerate(x.shape)]
    return "GatherElements", [x, rng.integers(-size, size, shape, dtype)], keywords


def random_gather_nd(rng):
    x = data(rng)
    batch_dims = int(rng.integers(x.ndim))
    sizes = np.array(x.shape[batch_dims : rng.integers(batch_dims, x.ndim) + 1])
    indices = rng.integers(-sizes, sizes, (*x.shape[:batch_dims], *random_shape(rng, 0, 2), len(sizes)))
    dynamic = pick(rng, False, {0: range(x.ndim), 1: range(indices.ndim - 1)})
    return "GatherND", [x, indices], {"batch_dims": batch_dims, "dynamic": dynamic}


def random_scatter(rng):
    x, reduction = data(rng), pick(rng, "none", "add", "mul", "max", "min")
    keywords = {"reduction": reduction, "constants": pick(rng, (), (), (1,))}
    if rng.random() < 0.5:
        axis = int(rng.integers(x.ndim))
        distinct = np.argsort(rng.random(x.shape), axis) - pick(rng, 0, x.shape[axis])
        indices = distinct if reduction == "none" else rng.integers(0, x.shape[axis], x.shape)
        return "ScatterElements", [x, indices, random_array(rng, x.shape, x.dtype)], keywords | {"axis": axis}
    depth = rng.integers(x.ndim) + 1
    rows = np.prod(x.shape[:depth])
    chosen = rng.permutation(rows)[:3] if reduction == "none" else rng.integers(0, rows, 5)
    indices = np.stack(np.unravel_index(chosen, x.shape[:depth]), -1)
    keywords["dynamic"] = pick(rng, False, {0: range(x.ndim), 1: [0], 2: [0]})
    return "ScatterND", [x, indices, random_array(rng, (len(chosen), *x.shape[depth:]), x.dtype)], keywords


def random_selection(rng):
    x = data(rng, "bool")
    axis = int(rng.integers(x.ndim))
    sparse = x * (rng.random(x.shape) < pick(rng, 0, 0.5, 1))
    mask = rng.random(pick(rng, 1, x.shape[axis])) < pick(rng, 0, 0.6)
    hot = [rng.integers(-5, 5, x.shape), np.int64(4), np.float32([-1, 3])]
    return pick(
        rng,
        ("NonZero", [sparse], {"dynamic_shapes": True}),
        ("Compress", [x, mask], {"dynamic_shapes": True} | pick(rng, {}, {"axis": axis})),
        ("OneHot", hot, {"axis": axis - 1, "constants": [1]}),
    )


@pytest.mark.parametrize(
    ("make", "count"), [(random_gather, 50), (random_gather_nd, 25), (random_scatter, 40), (random_selection, 30)]
)
def test_random_nodes(make, count):
    check_random_nodes(make, count)


def test_a_scatter_adds_up_a_long_run_of_one_index():
    rng = np.random.default_rng(0)
    inputs = [np.zeros(3, "int64"), rng.integers(0, 2, 5000), rng.integers(0, 9, 5000)]
    check_node("ScatterElements", inputs, reduction="add", dynamic=True)


@pytest.mark.parametrize("index", [3, -4, 2**40])
@pytest.mark.parametrize("op_type", ["Gather", "GatherElements", "GatherND", "ScatterND", "ScatterElements"])
def test_an_index_out_of_range_is_an_error_and_the_next_call_works(op_type, index):
    def inputs(index):
        indices = np.int64([[0], [index]] if "ND" in op_type else [0, index])
        return [np.float32([1, 2, 3]), indices, *[np.float32([7, 8])] * op_type.startswith("Scatter")]

    model, good = node_model(op_type, inputs(1))
    runner = onnx_mx_import.load(model)
    before = runner.run(good)
    with pytest.raises(onnx_mx_import.RunError, match=r"'tested'.*out of range"):
        runner.run(node_model(op_type, inputs(index))[1])
    np.testing.assert_array_equal(runner.run(good), before)
