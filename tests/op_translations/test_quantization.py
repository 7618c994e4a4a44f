import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnx_mx_import
from op_translations.core.dtypes import from_onnx
from tests.models import pretrained
from tests.support import check_model, check_node, make_model, node_model, random_array, run_onnxruntime
from tests.support.differential import check_random_nodes, pick, random_shape

EXACT = {"tolerance": 0}


def random_bytes(rng, shape, dtype):
    return np.asarray(rng.integers(0, 256, shape)).astype(dtype)


def random_scale(rng, shape=()):
    return np.asarray(rng.uniform(0.01, 0.1, shape), "float32")


def random_conversion(rng):
    shape, dtype = random_shape(rng, 1, 4, 7), pick(rng, "uint8", "int8")
    axis, block = int(rng.integers(len(shape))), pick(rng, 1, 2, 4)
    parameters, keywords = pick(
        rng,
        ((), {"opset": pick(rng, 10, 13, 19, 23)}),
        ((shape[axis],), {"axis": axis - pick(rng, 0, len(shape)), "opset": pick(rng, 13, 21)}),
        ((*shape[:axis], -(-shape[axis] // block), *shape[axis + 1 :]), {"axis": axis, "block_size": block}),
    )
    rest = [random_scale(rng, parameters), pick(rng, None, *[random_bytes(rng, parameters, dtype)] * 3)]
    keywords |= EXACT | {"constants": pick(rng, [], [1, 2])}
    x = random_array(rng, shape) * pick(rng, 1, 10, 1e9)
    return pick(
        rng,
        ("QuantizeLinear", [x.astype("float32"), *rest], keywords),
        ("DequantizeLinear", [random_bytes(rng, shape, dtype), *rest], keywords),
        ("DynamicQuantizeLinear", [pick(rng, x, abs(x), -abs(x), x * 0).astype("float32")], EXACT | {"outputs": 3}),
    )


def quantized(rng, shape, dtype, channels=()):
    return [random_bytes(rng, shape, dtype), random_scale(rng, channels), random_bytes(rng, channels, dtype)]


def random_layer(rng):
    # Without VNNI, onnxruntime's own sums of uint8 times int8 saturate. So both operands have one type.
    dtype, outputs, channels = pick(rng, "uint8", "uint8", "int8"), 4, pick(rng, (), (4,))
    if rng.random() < 0.5:
        names, inner, attributes = ("MatMulInteger", "QLinearMatMul"), pick(rng, 1, 7, 300), {}
        x, w = (
            quantized(rng, (*random_shape(rng, 1, 3), inner), dtype),
            quantized(rng, (inner, outputs), dtype, channels),
        )
    else:
        names, rank, group = ("ConvInteger", "QLinearConv"), pick(rng, 1, 2, 3), pick(rng, 1, 2)
        attributes = {
            "group": group,
            "strides": [pick(rng, 1, 2)] * rank,
            "pads": rng.integers(0, 3, 2 * rank).tolist(),
        }
        x = quantized(rng, (2, 4, *rng.integers(3, 7, rank)), dtype)
        w = quantized(rng, (outputs, 4 // group, *rng.integers(1, 4, rank)), dtype, channels)
        w[2] = np.full(channels, w[2].flat[0])  # onnxruntime takes only one zero point
    keywords = attributes | {"dynamic": pick(rng, False, {0: [0]})}
    if rng.random() < 0.5:
        zero_points = pick(rng, [], [x[2]], [x[2], w[2].flat[0]])
        return names[0], [x[0], w[0], *zero_points], keywords | {"constants": pick(rng, [], [1, 3])}
    bias = pick(rng, [], [rng.integers(-9999, 9999, outputs, "int32")]) if attributes else []
    inputs = [*x, *w, random_scale(rng) * np.float32(20), random_bytes(rng, (), dtype), *bias]
    return names[1], inputs, keywords | {"constants": pick(rng, [], range(1, 9))}


@pytest.mark.parametrize("make", [random_conversion, random_layer])
def test_random_nodes(make):
    check_random_nodes(make, 40)


def test_halves_round_to_even_before_the_zero_point_is_added():
    x = np.float32([*np.arange(-6, 6, 0.5), 0.49999997, 2.5000002, 2**22 + 0.5, -(2**24), 3e38, np.inf, -np.inf])
    expected = np.clip(np.rint(x) + 7, -128, 127).astype("int8")
    model, feeds = node_model("QuantizeLinear", [x, np.float32(1), np.int8(7)], constants=[1, 2])
    check_model(model, feeds, expected=[[expected]])


@pytest.mark.parametrize("constants", [[], [1]])
@pytest.mark.parametrize("inner", [258, 259, 5001, 40_001])
def test_long_sums_are_exact(inner, constants):
    x, w = np.full((2, inner), 255, "uint8"), np.full((inner, 2), 255, "uint8")
    model, feeds = node_model("MatMulInteger", [x, w], constants=constants)
    check_model(model, feeds, expected=[[np.full((2, 2), 255 * 255 * inner).astype("int32")]])


def test_a_zero_point_for_each_row():
    x, w, zero_points = np.uint8([[1, 2], [3, 9]]), np.int8([[1, -2], [3, 4]]), np.uint8([5, 2])
    model, feeds = node_model("MatMulInteger", [x, w, zero_points])
    check_model(model, feeds, expected=[[(x.astype("int32") - zero_points[:, None]) @ w]])


def test_int32_data():
    check_node("DequantizeLinear", [np.int32([2**24 + 1, -(2**31)]), np.float32(0.3)], **EXACT)


@pytest.mark.parametrize("kind", ["INT4", "UINT4", "INT16", "UINT16", "FLOAT8E4M3FN"])
def test_blocked_weights_of_types_that_mxnet_lacks_fold(kind):
    rng, dtype = np.random.default_rng(0), from_onnx(getattr(TensorProto, kind))
    weight, scale = rng.integers(0, 8, (10, 6)), random_scale(rng, (3, 6))
    zero_point = rng.integers(0, 8, (3, 6)) * ("INT" in kind)
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["w"], axis=0, block_size=4),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
    ]
    constants = {"q": weight.astype(dtype), "scale": scale, "zero": zero_point.astype(dtype)}
    model, x = make_model(nodes, {"x": ("float32", ["n", 10])}, ["y"], constants), random_array(rng, (3, 10))
    expected = x @ ((weight - zero_point.repeat(4, 0)[:10]) * scale.repeat(4, 0)[:10]).astype("float32")
    checkpoint = check_model(model, {"x": x}, expected=[[expected]])
    assert [array.shape for array in checkpoint.arg_params.values()] == [(6, 10)]


@pytest.mark.parametrize("kind", ["INT4", "UINT4", "INT8", "INT16", "UINT16"])
def test_activations_pass_through_narrow_types(kind):
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ]
    constants = {"scale": np.float32(0.01), "zero": np.array(3).astype(from_onnx(getattr(TensorProto, kind)))}
    x = random_array(np.random.default_rng(0), (40, 5)) * np.float32([0.01, 0.1, 1, 100, 1000])
    check_model(make_model(nodes, {"x": ("float32", ["n", 5])}, ["y"], constants), {"x": x}, **EXACT)


@pytest.mark.parametrize(
    ("op_type", "shape", "weight"),
    [("Conv", (1, 16, 3000), (16, 16, 3)), ("Conv", (1, 16, 6, 6), (16, 16, 1, 1)), ("MatMul", (9, 16), (16, 16))],
)
def test_no_pass_disturbs_the_rounding_between_layers(op_type, shape, weight):
    """The scales are powers of two, so every sum is exact."""
    nodes, source = [], "x"
    for layer in "abc":
        nodes += [
            helper.make_node("QuantizeLinear", [source, "scale", "zero"], [f"q{layer}"]),
            helper.make_node("DequantizeLinear", [f"q{layer}", "scale", "zero"], [f"d{layer}"]),
            helper.make_node("DequantizeLinear", ["weight", "small"], [f"w{layer}"]),
            helper.make_node(op_type, [f"d{layer}", f"w{layer}"], [source := layer]),
        ]
    rng = np.random.default_rng(0)
    constants = {"scale": np.float32(1 / 16), "small": np.float32(1 / 32), "zero": np.uint8(120)}
    constants["weight"] = random_array(rng, weight, "int8")
    declared = [*shape[:2], *(f"size{axis}" for axis in range(2, len(shape)))]
    check_model(
        make_model(nodes, {"x": ("float32", declared)}, ["c"], constants), {"x": random_array(rng, shape)}, **EXACT
    )


def test_a_size_is_rounded_like_any_number():
    nodes = [helper.make_node("Shape", ["x"], ["size"]), helper.make_node("Cast", ["size"], ["real"], to=1)]
    nodes.append(helper.make_node("QuantizeLinear", ["real", "scale"], ["y"]))
    model = make_model(nodes, {"x": ("float32", ["n"])}, ["y"], {"scale": np.float32(2)})
    check_model(model, *({"x": np.zeros(size, "float32")} for size in (3, 5)))


def test_computing_in_a_narrow_type_is_refused():
    nodes = [helper.make_node("QuantizeLinear", ["x", "s", "z"], ["q"]), helper.make_node("Add", ["q", "q"], ["sum"])]
    nodes.append(helper.make_node("DequantizeLinear", ["sum", "s"], ["y"]))
    model = make_model(nodes, {"x": ("float32", [2])}, ["y"], {"s": np.float32(1), "z": np.int16(0)})
    with pytest.raises(onnx_mx_import.UnsupportedError, match="no int16 tensors"):
        onnx_mx_import.convert(model)


@pytest.mark.download
def test_quantised_minilm_is_as_near_to_the_float_model_as_in_onnxruntime():
    """A float's last bit can decide a byte, and the difference grows, also between two runs of onnxruntime."""
    path = pretrained.minilm(quantized=True)
    runner = onnx_mx_import.load(path)
    assert not runner.signature.dynamic_cause
    for batch, length in (1, 1), (1, 20), (3, 64):
        feeds = pretrained.minilm_inputs(batch, length)
        (exact,), (theirs,) = (run_onnxruntime(model, feeds) for model in (pretrained.minilm(), path))
        assert np.linalg.norm(runner.run(feeds)[0] - exact) < 1.2 * np.linalg.norm(theirs - exact)


@pytest.mark.download
def test_each_integer_layer_of_minilm_is_exact():
    model = onnx.load(pretrained.minilm(quantized=True))
    nodes = [node for node in model.graph.node if node.op_type in ("DynamicQuantizeLinear", "MatMulInteger")]
    sources = [node.input[0] for node in nodes if node.op_type == "DynamicQuantizeLinear"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sources)
    feeds = dict(zip(sources, run_onnxruntime(model, pretrained.minilm_inputs(3, 64))[-len(sources) :]))
    layers = make_model(nodes, {name: (x.dtype, x.shape) for name, x in feeds.items()}, [x.output[0] for x in nodes])
    layers.graph.initializer.extend(model.graph.initializer)
    check_model(layers, feeds)
