import numpy as np
import pytest

import onnx_mx_import
from op_translations.core.dtypes import to_onnx
from tests.support import check_model, node_model
from tests.support.differential import check_random_nodes, pick, random_shape

INTEGERS = "int8", "uint8", "int32", "int64"


def random_bits(rng, shape, dtype):
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))


def random_bitwise(rng):
    shape, dtype = random_shape(rng, 0, 6, 3), pick(rng, *INTEGERS)
    other = [pick(rng, 1, size) for size in shape[rng.integers(len(shape) + 1) :]]
    x, y = random_bits(rng, shape, dtype), random_bits(rng, other, dtype)
    return pick(
        rng,
        (f"Bitwise{pick(rng, 'And', 'Or', 'Xor')}", [x, y], {"constants": pick(rng, [], [1])}),
        ("BitwiseNot", [x], {}),
        ("BitShift", [x.astype("uint8"), y.astype("uint8") % 8], {"direction": pick(rng, "LEFT", "RIGHT")}),
    )


def test_random_nodes():
    check_random_nodes(random_bitwise, 30)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(("direction", "shift"), [("LEFT", np.left_shift), ("RIGHT", np.right_shift)])
def test_every_shift(dtype, direction, shift):
    limits = np.iinfo(dtype)
    x = np.append(random_bits(np.random.default_rng(0), 8, dtype), np.array([limits.min, limits.max], dtype))[:, None]
    amounts = np.arange(-2, limits.bits + 2).astype(dtype)
    model, feeds = node_model("BitShift", [x, amounts], direction=direction, opset=28)
    check_model(model, feeds, expected=[[shift(x, amounts)]])


@pytest.mark.parametrize(("real", "integer"), [("float32", "int32"), ("float64", "int64")])
def test_bit_cast_of_floats(real, integer):
    info = np.finfo(real)
    powers = np.ldexp(1.0, np.arange(info.minexp - info.nmant, info.maxexp)).astype(real)
    x = random_bits(np.random.default_rng(0), 500, integer).view(real)
    x = np.concatenate([x[x == x], powers, np.nextafter(powers, 0, dtype=real), np.array([info.max, np.inf], real)])
    x = np.concatenate([x, -x])
    for source, target in (x, x.view(integer)), (x.view(integer), x):
        model, feeds = node_model("BitCast", [source], to=to_onnx(target.dtype), opset=26, dynamic=True)
        (result,) = onnx_mx_import.load(model).run(feeds)
        assert result.tobytes() == target.tobytes()


def test_the_bits_of_a_nan_are_an_error():
    model, feeds = node_model("BitCast", [np.float32([np.nan])], to=to_onnx(np.dtype("int32")), opset=26)
    with pytest.raises(onnx_mx_import.RunError, match="bits of a NaN"):
        onnx_mx_import.load(model).run(feeds)
