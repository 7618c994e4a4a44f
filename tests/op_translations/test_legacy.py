"""Forms from the first opsets. Where onnxruntime has dropped one, it runs a twin of a later opset."""

import numpy as np
import onnx
import pytest

from tests.support import check_model, check_node, node_model, random_array, run_onnxruntime

RNG = np.random.default_rng(0)
IMAGE = random_array(RNG, (2, 3, 5, 3))


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("Affine", {"alpha": 2.0, "beta": 0.5}),
        ("ImageScaler", {"bias": [1.0, 2.0, 3.0], "scale": 0.5}),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}),
        ("Scale", {"scale": 3.0}),
        ("Crop", {"border": [1, 2, 0, 1]}),
        ("Crop", {"border": [1, 2, 0, 0], "scale": [2, 1]}),
        ("MeanVarianceNormalization", {}),
        ("MeanVarianceNormalization", {"across_channels": 1}),
        ("MeanVarianceNormalization", {"normalize_variance": 0}),
    ],
)
def test_experimental_operators(op_type, attributes):
    check_node(op_type, [IMAGE], opset=8, dynamic={0: [0, 2]}, **attributes)


def check_against_twin(old, twin):
    (model, feeds), (twin_model, twin_feeds) = old, twin
    check_model(model, feeds, expected=[run_onnxruntime(twin_model, twin_feeds)], dynamic_shapes=True)


@pytest.mark.parametrize(
    ("inputs", "attributes"),
    [([np.int64([2, 3])], {"input_as_shape": 1}), ([np.ones((2, 3), "f")], {}), ([], {"shape": [2, 3]})],
)
def test_constant_fill(inputs, attributes):
    value = onnx.numpy_helper.from_array(np.float32([1.5]))
    check_against_twin(
        node_model("ConstantFill", inputs, opset=8, value=1.5, extra_shape=[4], **attributes),
        node_model("ConstantOfShape", [np.int64([2, 3, 4])], value=value),
    )


def test_prelu_has_a_slope_for_each_channel_before_opset_7():
    slope = np.float32([0.1, 0.5, 2])
    check_against_twin(
        node_model("PRelu", [IMAGE, slope], opset=6, constants=[1]), node_model("PRelu", [IMAGE, slope[:, None, None]])
    )


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "twin_inputs", "twin_attributes"),
    [
        ("Reshape", [], {"shape": [0, -1], "consumed_inputs": [0]}, [[0, -1]], {}),
        ("Pad", [], {"paddings": [0, 0, 1, 0, 0, 0, 2, 1]}, [[0, 0, 1, 0, 0, 0, 2, 1]], {}),
        ("Slice", [], {"starts": [1, 0], "ends": [2**63 - 1, -1], "axes": [2, 3]}, [[1, 0], [9, -1], [2, 3]], {}),
        ("Clip", [], {"max": 0.5}, [None, np.float32(0.5)], {}),
        ("Cast", [], {"to": "INT32"}, [], {"to": onnx.TensorProto.INT32}),
        ("Concat", [IMAGE], {}, [IMAGE], {"axis": 1}),
        ("Tile", [np.float32(2), np.float32(2)], {}, [[1, 1, 2, 1]], {}),
    ],
)
def test_opset_1(op_type, inputs, attributes, twin_inputs, twin_attributes):
    check_against_twin(
        node_model(op_type, [IMAGE, *inputs], opset=1, constants=[1, 2], **attributes),
        node_model(op_type, [IMAGE, *twin_inputs], **twin_attributes),
    )
