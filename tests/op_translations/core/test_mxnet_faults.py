"""Faults of MXNet's operators that the builder's primitives must keep clear of."""

import numpy as np
import pytest
from onnx.helper import make_node

import onnx_mx_import
from op_translations.core.errors import RunError
from tests.support import check_model, make_model, node_model


def test_reshape_infers_no_dim_after_a_split():
    """MXNet writes a -1 that follows a -4 to the wrong axis, or past the end of the shape."""
    x = np.arange(24, dtype=np.float32).reshape(4, 1, 1, 6)
    nodes = [
        make_node("Transpose", ["x"], ["moved"], perm=[1, 2, 0, 3]),
        make_node("Unsqueeze", ["moved", "axes"], ["y"]),
    ]
    model = make_model(nodes, {"x": ("float32", ["h", 1, 1, "w"])}, ["y"], {"axes": [0]})
    check_model(model, {"x": x})


@pytest.mark.parametrize("size", [2**31 + 5, 2**32 + 5])
def test_a_fed_size_past_int32_stops_the_run(size):
    """`_npi_bincount` keeps the low 32 bits."""
    model, feeds = node_model("ConstantOfShape", [np.array([size])])
    with pytest.raises(RunError, match="limit"):
        onnx_mx_import.load(model).run(feeds)


@pytest.mark.parametrize("spatial", [(4, 6), (2, 2, 6)])
@pytest.mark.parametrize(
    "reader",
    [
        make_node("Concat", ["r", "r"], ["y"], axis=1),
        make_node("MaxPool", ["r"], ["y"], kernel_shape=[2, 2]),
        make_node("Transpose", ["r"], ["y"]),
    ],
    ids=lambda node: node.op_type,
)
def test_a_reshape_leaves_no_onednn_layout_behind(spatial, reader):
    rng = np.random.default_rng(0)
    nodes = [make_node("Conv", ["x", "w"], ["c"]), make_node("Reshape", ["c", "shape"], ["r"]), reader]
    constants = {"w": rng.standard_normal((16, 16, *[1] * len(spatial)), "f"), "shape": [2, 8, 4, 6]}
    x = rng.standard_normal((1, 16, *spatial), "f")
    for shape in x.shape, ["n", *x.shape[1:]]:
        check_model(make_model(nodes, {"x": ("f", shape)}, ["y"], constants), {"x": x})
