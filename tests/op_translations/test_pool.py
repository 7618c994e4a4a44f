import json

import numpy as np
import pytest
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

import onnx_mx_import
from op_translations.core.errors import InvalidModelError, RunError, UnsupportedError
from tests.support import check_model, check_node, make_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick

# The first opset with each attribute.
SINCE = {
    "MaxPool": {"ceil_mode": 10, "dilations": 10},
    "AveragePool": {"ceil_mode": 10, "dilations": 19},
    "LpPool": {"ceil_mode": 18, "dilations": 18},
}


def random_pool(rng, op_type):
    rank, opset = int(rng.integers(1, 4)), pick(rng, 7, 8, 10, 11, 12, 18, 19, 22, 22)
    kernel, strides, dilations = rng.integers(1, 5, rank), rng.integers(1, 4, rank), np.ones(rank, int)
    keywords = {"opset": opset, "kernel_shape": kernel.tolist(), "strides": strides.tolist()}
    form = pick(rng, "even", "even", "uneven", "uneven", "SAME_UPPER", "SAME_LOWER", "VALID")
    if form in ("even", "uneven"):
        before = rng.integers(kernel).tolist()
        keywords["pads"] = before + (before if form == "even" else rng.integers(kernel).tolist())
        if opset >= SINCE[op_type]["ceil_mode"]:
            keywords["ceil_mode"] = pick(rng, 0, 1)
        if opset >= SINCE[op_type]["dilations"] and rng.random() < 0.4:
            dilations = rng.integers(1, 4, rank)
            keywords["dilations"] = dilations.tolist()
    else:
        # onnxruntime crops where a stride is longer than the kernel.
        keywords |= {"auto_pad": form, "strides": np.minimum(strides, kernel).tolist()}
    dtype = pick(rng, "float32", "float32", "float32", "float16")
    if op_type == "MaxPool" and opset >= 8:
        keywords |= {"outputs": pick(rng, 1, 2), "storage_order": pick(rng, 0, 1)}
        dtype = pick(rng, dtype, dtype, "float64", *(("int8", "uint8") if opset >= 12 else ()))
    elif op_type == "AveragePool":
        keywords["count_include_pad"] = pick(rng, 0, 1)
    elif op_type == "LpPool":
        keywords["p"] = pick(rng, 1, 2, 3, 4)
    sizes = (kernel - 1) * dilations + rng.integers(1, 7, rank)
    x = random_array(rng, (pick(rng, 1, 2), pick(rng, 1, 3, 16), *sizes), dtype)
    return op_type, [x], keywords | {"tolerance": 1e-3 if dtype == "float16" else 1e-4}


@pytest.mark.parametrize("op_type", SINCE)
def test_random_windows(op_type):
    check_random_nodes(lambda rng: random_pool(rng, op_type), 32)


def test_random_global_pools():
    def make(rng):
        op_type = pick(rng, "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
        x = random_array(rng, (pick(rng, 1, 2), pick(rng, 1, 3, 16), *rng.integers(1, 7, rng.integers(1, 4))))
        return op_type, [x], {"opset": pick(rng, 7, 21)} | ({"p": pick(rng, 1, 2, 3)} if "Lp" in op_type else {})

    check_random_nodes(make, 16)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
        ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
        ("AveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}),
        ("AveragePool", {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
        ("AveragePool", {"kernel_shape": [3, 3], "auto_pad": "SAME_UPPER"}),
        ("GlobalAveragePool", {}),
        ("GlobalMaxPool", {}),
    ],
)
def test_ordinary_pooling_is_one_node(op_type, attributes, dynamic):
    model, feeds = node_model(op_type, [random_array(np.random.default_rng(0), (1, 8, 9, 10))], **attributes)
    if dynamic:
        model, _ = node_model(op_type, feeds.values(), dynamic=True, **attributes)
    nodes = json.loads(check_model(model, feeds, ways=["module"]).symbol_json)["nodes"]
    assert [node["op"] for node in nodes if node["op"] not in ("null", "reshape_like", "_zeros")] == ["Pooling"]


@pytest.mark.parametrize(
    ("op_type", "x", "attributes", "expected"),
    [
        # MXNet's default counts the padding.
        ("AveragePool", [1, 2, 3], {"kernel_shape": [3], "pads": [1, 1]}, [1.5, 2, 2.5]),
        # Its "full" keeps a window that starts in the pad.
        ("MaxPool", [1, 2, 3], {"kernel_shape": [2], "strides": [2], "pads": [1, 1], "ceil_mode": 1}, [1, 3]),
        # Its Lp pooling has no absolute value.
        ("LpPool", [-1, 2], {"kernel_shape": [2], "p": 1}, [3]),
        ("LpPool", [-3, 4], {"kernel_shape": [2], "p": 3}, [91 ** (1 / 3)]),
        ("LpPool", [-4, 9], {"kernel_shape": [2], "p": 0.5, "opset": 1}, [25]),
        ("MaxPool", [np.nan, 1, np.nan], {"kernel_shape": [2]}, [1, 1]),
        ("MaxPool", [np.nan, 5, 1], {"kernel_shape": [2], "dilations": [2]}, [1]),
        ("AveragePool", [3, 6], {"kernel_shape": [2], "pads": [2, 2], "count_include_pad": 1}, [0, 1.5, 4.5, 3, 0]),
        ("MaxPool", range(8), {"kernel_shape": [1], "strides": [4], "auto_pad": "SAME_UPPER"}, [0, 4]),
        ("MaxPool", range(70), {"kernel_shape": [34], "dilations": [2]}, [66, 67, 68, 69]),
    ],
)
def test_known_values(op_type, x, attributes, expected):
    for dynamic in False, True:
        model, feeds = node_model(op_type, [np.float32([[x]])], dynamic=dynamic, **attributes)
        check_model(model, feeds, expected=[[np.float32([[expected]])]], ways=["gluon", "module"])


def test_ceil_mode_takes_a_fixed_input_smaller_than_the_kernel():
    check_node("MaxPool", [np.float32([[[[1, 2], [4, 3]]]])], kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)


def test_four_spatial_axes():
    x = random_array(np.random.default_rng(0), (1, 2, 3, 4, 3, 4))
    model, feeds = node_model("AveragePool", [x], kernel_shape=[2] * 4, dynamic=True)
    check_model(model, feeds, expected=[ReferenceEvaluator(model).run(None, feeds)])


def test_a_kernel_larger_than_the_input_is_an_error():
    x = np.zeros((1, 1, 2), np.float32)
    with pytest.raises(InvalidModelError, match="larger than"):
        onnx_mx_import.convert(node_model("MaxPool", [x], kernel_shape=[3])[0])
    model, feeds = node_model("MaxPool", [x], kernel_shape=[3], dynamic=True)
    with pytest.raises(RunError):
        onnx_mx_import.load(model).run(feeds)


@pytest.mark.parametrize(("sized", "stride"), [(False, 2), (True, 2), (True, 1)])
def test_unpooling_undoes_pooling(sized, stride):
    window = {"kernel_shape": [2, 2], "strides": [stride, stride]}
    nodes = [
        make_node("MaxPool", ["x"], ["pooled", "indices"], **window),
        make_node("Shape", ["x"], ["shape"]),
        make_node("MaxUnpool", ["pooled", "indices", *["shape"] * sized], ["y"], **window),
    ]
    rng = np.random.default_rng(0)
    feeds = [{"x": random_array(rng, shape)} for shape in ((2, 3, 4, 6), (1, 3, 6 + sized, 2 + sized))]
    check_model(make_model(nodes, {"x": ("float32", ["n", 3, "h", "w"])}, ["y"]), *feeds)


def test_unpooling_refuses_what_it_cannot_place():
    x, window = np.float32([[[5, 6]]]), {"kernel_shape": [2], "strides": [2]}
    model, feeds = node_model("MaxUnpool", [x, np.int64([[[1, 4]]])], **window)
    with pytest.raises(RunError, match="out of range"):
        onnx_mx_import.load(model).run(feeds)
    model, _ = node_model("MaxUnpool", [x, np.int64([[[1, 3]]]), np.int64([1, 1, 5])], constants=[2], **window)
    with pytest.raises(UnsupportedError, match="differently"):
        onnx_mx_import.convert(model)
