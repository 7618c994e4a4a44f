import numpy as np
import pytest
from onnx import helper

import onnx_mx_import
from tests.support import check_model, check_node, make_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape

SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 0.5, 1.5, 2.5, -0.5, -20, 1, -1, 88, 1e-20])
UNARY = (
    "Abs Neg Sign Exp Sqrt Reciprocal Floor Ceil Round Sin Cos Tan Atan Sinh Cosh Asinh Tanh Sigmoid Erf Relu".split()
)
ACTIVATIONS = "LeakyRelu Elu Selu Celu Softplus Softsign HardSigmoid HardSwish Mish Gelu ThresholdedRelu Shrink".split()
BINARY = "Add Sub Mul Div Pow Mod Min Max Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual PRelu".split()


def thinned(rng, shape):
    """A shape that broadcasts to `shape`."""
    return tuple(pick(rng, 1, size) for size in shape[rng.integers(len(shape) + 1) :])


def random_unary(rng):
    x = random_array(rng, random_shape(rng), pick(rng, "float32", "float32", "float32", "float64", "int32"))
    return pick(rng, *UNARY, *ACTIVATIONS), [x], {}


def random_binary(rng):
    op_type, shape = pick(rng, *BINARY), random_shape(rng, 0, 7, 3)
    dtype = pick(rng, "float32", "float32", "float64", "int64", "int32", "int8", "uint8")
    x = random_array(rng, shape if op_type == "PRelu" else pick(rng, shape, thinned(rng, shape)), dtype)
    y = random_array(rng, thinned(rng, shape), dtype)
    keywords = {"constants": pick(rng, (), (0,), (1,))}
    if op_type in ("Div", "Mod"):
        y = np.where(y == 0, 3, y).astype(dtype)
    if op_type == "Mod":
        keywords["fmod"] = int(x.dtype.kind == "f" or pick(rng, 0, 1))
    return op_type, [x, np.abs(y) if op_type == "Pow" else y], keywords


def random_logic(rng):
    shape = random_shape(rng, 0, 7, 3)
    x, y, z = (random_array(rng, pick(rng, shape, thinned(rng, shape)), "bool") for _ in range(3))
    dtype = pick(rng, "float32", "int64", "uint8")
    choices = [x, random_array(rng, y.shape, dtype), random_array(rng, z.shape, dtype)]
    return pick(rng, ("Not", [x], {}), (pick(rng, "And", "Or", "Xor", "Equal"), [x, y], {}), ("Where", choices, {}))


def random_cast(rng):
    source = pick(rng, "float32", "float64", "float16", "int64", "int32", "int8", "uint8", "bool")
    x = random_array(rng, random_shape(rng), source)
    to = pick(rng, 1, 2, 3, 6, 7, 9, 10, 11)
    return "Cast", [np.abs(x) if to == 2 else x], {"to": to, "tolerance": 0}


@pytest.mark.parametrize(
    ("make", "count"), [(random_unary, 60), (random_binary, 100), (random_logic, 30), (random_cast, 40)]
)
def test_random_nodes(make, count):
    check_random_nodes(make, count)


@pytest.mark.parametrize("op_type", [*"Round Relu Softplus Sign Abs IsNaN IsInf Floor Tanh Sigmoid Elu".split()])
def test_special_values(op_type):
    check_node(op_type, [SPECIAL[:-2]], tolerance=1e-6)


@pytest.mark.parametrize("op_type", ["Max", "Min", "Equal", "Less"])
@pytest.mark.parametrize("constants", [(), (0,), (1,)])
def test_nan_beside_a_number(op_type, constants):
    check_node(
        op_type, [SPECIAL, np.float32(1)][:: pick(np.random.default_rng(len(constants)), 1, -1)], constants=constants
    )


def test_leaky_relu_of_slope_zero_keeps_nan():
    check_node("LeakyRelu", [np.float32([np.nan, -1, 2])], alpha=0.0)


def test_softplus_stays_positive():
    model, feeds = node_model("Softplus", [np.float32([-20])])
    check_model(model, feeds, tolerance=1e-5)


def test_softmax_keeps_nan():
    check_node("Softmax", [np.float32([[np.nan, 0], [1, 2]])])


@pytest.mark.parametrize(("low", "high"), [(2, 1), (0, 6), (-0.3, 0.7000001), (None, 1), (-3.4028235e38, 3.4028235e38)])
@pytest.mark.parametrize("constants", [(), (1, 2)])
def test_clip_bounds_are_exact(low, high, constants):
    bounds = [None if bound is None else np.float32(bound) for bound in (low, high)]
    check_node("Clip", [SPECIAL[1:], *bounds], constants=constants, tolerance=0)


def test_float_remainder_of_zero_is_nan():
    check_node("Mod", [np.float32([1, -5.5, 5.5]), np.float32([0, 2, -2])], fmod=1)


@pytest.mark.parametrize("op_type", ["Abs", "Neg", "Sign"])
def test_int64_keeps_every_bit(op_type):
    check_node(op_type, [np.int64([2**53 + 1, -(2**62) - 1])])


@pytest.mark.parametrize("op_type", ["Add", "Mod", "Div", "Equal", "Max"])
@pytest.mark.parametrize("constants", [(), (1,)])
def test_int64_arithmetic_is_exact(op_type, constants):
    check_node(op_type, [np.int64([2**60 + 1, -(2**55) - 3, 2**53]), np.int64(2**53 + 1)], constants=constants)


def test_integer_power_is_exact():
    check_node("Pow", [np.int32([3, 7, -2, 1, -1]), np.int32([17, 11, 5, 100, 101])])


@pytest.mark.parametrize("op_type", ["Div", "Mod"])
@pytest.mark.parametrize("constants", [(), (0,), (1,)])
def test_integer_division_by_zero_is_an_error(op_type, constants):
    model, feeds = node_model(op_type, [np.int32([4, 5]), np.int32([2, 0])], constants=constants)
    with pytest.raises(onnx_mx_import.Error, match=r"'tested'.*divides an integer by zero"):
        onnx_mx_import.load(model).run(feeds)


@pytest.mark.parametrize("constants", [(), (1,)])
def test_lowest_integer_over_minus_one_wraps(constants):
    lowest = np.int32([-(2**31), 6])
    model, feeds = node_model("Div", [lowest, np.int32([-1, -1])], constants=constants)
    check_model(model, feeds, expected=[[np.negative(lowest)]])


def test_float16_is_rounded_at_outputs_and_does_not_overflow_before():
    check_node("Add", [np.float16([2048, 0.1]), np.float16([1, 0.2])], tolerance=0)
    check_node("ReduceMean", [np.full(1000, 100, "float16")], tolerance=0)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_broadcast_axis_before_opset_7(axis):
    rng = np.random.default_rng(0)
    x, y = random_array(rng, (3, 3, 3)), random_array(rng, 3)
    model, feeds = node_model("Add", [x, y], opset=6, broadcast=1, axis=axis)
    check_model(model, feeds, expected=[[x + y.reshape(3, *[1] * (2 - axis))]])


def random_softmax(rng):
    shape = random_shape(rng, 1, 5)
    keywords = {"opset": pick(rng, 7, 11, 13)} | pick(rng, {}, {"axis": int(rng.integers(len(shape)))})
    return pick(rng, "Softmax", "LogSoftmax", "Hardmax"), [random_array(rng, shape)], keywords


def test_softmax_in_each_opset():
    check_random_nodes(random_softmax, 30)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "expected"),
    [
        ("Add", ["sum", "one"], {}, np.float16([2050])),
        ("Cast", ["sum"], {"to": 1}, np.float32([2048])),
        ("Greater", ["sum", "x"], {}, np.array([False])),
    ],
)
def test_float16_is_rounded_only_where_that_shows(op_type, inputs, attributes, expected):
    nodes = [helper.make_node("Add", ["x", "one"], ["sum"]), helper.make_node(op_type, inputs, ["y"], **attributes)]
    model = make_model(nodes, {"x": ("float16", [1])}, ["y"], {"one": np.float16([1])})
    check_model(model, {"x": np.float16([2048])}, expected=[[expected]], tolerance=0)
