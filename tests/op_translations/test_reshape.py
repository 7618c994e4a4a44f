import numpy as np
import pytest

import onnx_mx_import
from tests.support import check_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape

DTYPES = "float32", "float32", "int64", "bool", "float16", "int8", "float64"


def data(rng, *ranks):
    return random_array(rng, random_shape(rng, *ranks), pick(rng, *DTYPES))


def with_shape_argument(rng, op_type, x, argument):
    constants = pick(rng, (1,), (1,), ())
    keywords = {
        "constants": constants,
        "dynamic": pick(rng, False, {0: range(x.ndim)}),
        "dynamic_shapes": not constants,
    }
    return op_type, [x, np.array(argument, np.int64)], keywords


def random_reshape(rng):
    x = data(rng, 0, 7, 4)
    sizes = rng.permutation([*x.shape, 1])
    target = [int(np.prod(part)) for part in np.array_split(sizes, rng.integers(1, len(sizes) + 1))]
    target = [
        0 if x.shape[axis : axis + 1] == (size,) and rng.random() < 0.5 else size for axis, size in enumerate(target)
    ]
    if rng.random() < 0.7:
        target[rng.integers(len(target))] = -1
    return with_shape_argument(rng, "Reshape", x, target)


def random_expand(rng):
    x = data(rng, 0, 6, 2)
    shape = [pick(rng, 2, 3)] * pick(rng, 0, 1) + [pick(rng, 1, 3 if size == 1 else size) for size in x.shape]
    return with_shape_argument(rng, "Expand", x, shape)


def random_tile(rng):
    x = data(rng, 1, 5, 3)
    return with_shape_argument(rng, "Tile", x, [pick(rng, 1, 1, 2, 2, 3, 0) for _ in x.shape])


def random_rearrangement(rng):
    x = data(rng, 1, 8, 3)
    axis = int(rng.integers(-x.ndim, x.ndim))
    parts = [x, *(np.take(x, range(pick(rng, 1, x.shape[axis])), axis) for _ in range(rng.integers(3)))]
    image = random_array(rng, (2, 8, 4, 6))
    return pick(
        rng,
        ("Transpose", [x], pick(rng, {}, {"perm": rng.permutation(x.ndim).tolist()})),
        ("Flatten", [x], {"axis": axis}),
        ("Concat", parts, {"axis": axis}),
        ("Unsqueeze", [x], {"axes": [axis], "opset": 11}),
        ("Squeeze", [np.expand_dims(x, axis), np.int64([axis])], {"constants": [1]}),
        ("DepthToSpace", [image], {"blocksize": 2, "mode": pick(rng, "DCR", "CRD")}),
        ("SpaceToDepth", [image], {"blocksize": 2}),
        ("Shape", [x], {"start": axis}),
        ("Size", [x], {}),
    )


def random_generator(rng):
    dtype = pick(rng, "int64", "int32", "float32", "float64")
    bounds = [np.array(value, dtype) for value in (rng.uniform(-5, 5), rng.uniform(-9, 9), pick(rng, 1, 2.5, -1.5))]
    fed = {"dynamic": False, "dynamic_shapes": True}
    return pick(
        rng,
        ("Range", bounds, fed),
        ("ConstantOfShape", [rng.integers(0, 4, rng.integers(1, 4))], fed),
        ("EyeLike", [random_array(rng, random_shape(rng, 2, 2))], {"k": int(rng.integers(-2, 3))}),
    )


@pytest.mark.parametrize(
    ("make", "count"),
    [(random_reshape, 50), (random_expand, 30), (random_tile, 20), (random_rearrangement, 70), (random_generator, 30)],
)
def test_random_nodes(make, count):
    check_random_nodes(make, count)


def test_reshape_to_another_size_is_an_error():
    model, _ = node_model("Reshape", [np.ones(6, "f"), np.int64([-1, 4])], constants=[1], dynamic=True)
    with pytest.raises(onnx_mx_import.RunError, match="'tested'"):
        onnx_mx_import.load(model).run({"x0": np.ones(6, "f")})


def test_squeezing_all_axes_of_a_dynamic_shape():
    model, feeds = node_model("Squeeze", [np.ones((3, 1, 2), "f")], dynamic={0: [0]})
    checkpoint = check_model(model, feeds)
    single = {"x0": np.ones((1, 1, 2), "f")}
    assert onnx_mx_import.load(model).run(single)[0].shape == (2,)
    with pytest.raises(onnx_mx_import.RunError, match="changes the rank"):
        onnx_mx_import.load(checkpoint).run(single)
