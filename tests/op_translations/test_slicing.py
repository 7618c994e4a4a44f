import numpy as np
import pytest

from tests.support import check_node, random_array
from tests.support.differential import check_random_nodes, pick, random_shape

DTYPES = "float32", "float32", "int64", "float64", "uint8", "bool", "int32", "float16"
LARGEST = np.iinfo(np.int64).max


def random_pad(rng):
    shape, mode = random_shape(rng, 1, 6, 6), pick(rng, "constant", "reflect", "edge", "wrap")
    x = random_array(rng, shape, pick(rng, *DTYPES))
    axes = rng.permutation(len(shape))[: rng.integers(1, 4)]
    sizes = np.array(shape)[axes]
    crops = rng.integers(0, sizes) * (rng.random(len(axes)) < 0.3)
    room = sizes - crops + (0 if mode == "reflect" else 3)
    pads = np.array([np.where(crops, -crops, rng.integers(0, room)), rng.integers(0, room)])
    pads = pads[:: pick(rng, 1, -1)]
    if x.dtype == "float32" and mode != "wrap" and rng.random() < 0.5:
        widths = np.zeros((2, len(shape)), int)
        widths[:, axes] = pads
        return "Pad", [x], {"pads": widths.ravel().tolist(), "mode": mode, "value": 1.5, "opset": 10}
    value = pick(rng, None, random_array(rng, (), x.dtype))
    constants = pick(rng, (1, 2, 3), (1, 2, 3), (1, 3), (3,))
    keywords = {"mode": mode, "constants": constants, "dynamic_shapes": 1 not in constants}
    keywords["dynamic"] = pick(rng, False, {0: range(len(shape))})
    return "Pad", [x, pads.ravel(), value, axes - pick(rng, 0, len(shape))], keywords


def random_slice(rng):
    shape = random_shape(rng, 1, 5, 7)
    axes = rng.permutation(len(shape))[: rng.integers(1, 3)]
    steps = np.array([pick(rng, 1, 1, 1, 2, 3, -1, -2) for _ in axes])
    starts = np.array([pick(rng, 0, 1, -LARGEST, rng.integers(-8, 4)) if s > 0 else rng.integers(-8, 8) for s in steps])
    ends = np.array([pick(rng, LARGEST if s > 0 else -LARGEST, rng.integers(-8, 9)) for s in steps])
    x = random_array(rng, shape, pick(rng, *DTYPES))
    constants = pick(rng, (1, 2, 3, 4), (1, 2, 3, 4), (3, 4))
    keywords = {"constants": constants, "dynamic_shapes": 1 not in constants}
    keywords["dynamic"] = pick(rng, False, {0: range(len(shape))})
    return "Slice", [x, starts, ends, axes - pick(rng, 0, len(shape)), steps], keywords


def random_split(rng):
    shape = random_shape(rng, 1, 4, 9)
    x, axis, count = random_array(rng, shape, pick(rng, *DTYPES)), int(rng.integers(len(shape))), pick(rng, 1, 2, 3)
    sizes = rng.multinomial(shape[axis], [1 / count] * count)
    return pick(
        rng,
        ("Split", [x], {"axis": axis, "outputs": count, "num_outputs": count}),
        ("Split", [x], {"axis": axis, "outputs": count, "opset": 13}),
        ("Split", [x], {"axis": axis, "outputs": count, "split": sizes.tolist(), "opset": 11}),
        ("Split", [x, sizes], {"axis": axis - len(shape), "outputs": count, "constants": [1]}),
    )


def random_trilu(rng):
    x = random_array(rng, random_shape(rng, 2, 4), pick(rng, "float32", "int64", "bool"))
    return "Trilu", [x, pick(rng, None, rng.integers(-3, 4))], {"upper": pick(rng, 0, 1)}


@pytest.mark.parametrize(
    ("make", "count"), [(random_pad, 80), (random_slice, 80), (random_split, 30), (random_trilu, 10)]
)
def test_random_nodes(make, count):
    check_random_nodes(make, count)


def test_wrapping_further_than_what_a_crop_leaves():
    check_node("Pad", [np.arange(9, dtype="f"), np.int64([8, -2])], constants=[1], mode="wrap")
