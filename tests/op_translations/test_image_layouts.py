"""oneDNN leaves a convolution's result in a blocked layout, which some of MXNet's operators misread."""

import numpy as np
import pytest
from onnx.helper import make_node

from tests.support import check_model, make_model, random_array

READERS = [
    ("MaxPool", [], {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2], "dilations": [2, 2]}),
    ("AveragePool", [], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [0, 0, 1, 1]}),
    ("AveragePool", [], {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
    ("GlobalAveragePool", [], {}),
    ("Resize", ["", "scales"], {}),
    ("Resize", ["", "scales"], {"mode": "linear"}),
    ("GridSample", ["grid"], {}),
    ("RoiAlign", ["boxes", "images"], {}),
    ("CenterCropPad", ["crop"], {"axes": [1, 2]}),
]


@pytest.mark.parametrize(("channels", "trainable"), [(8, False), (16, True), (32, False)])
def test_after_a_convolution(channels, trainable):
    rng = np.random.default_rng(0)
    constants = {"weight": random_array(rng, (channels, 8, 3, 3)), "grid": random_array(rng, (1, 3, 3, 2))}
    constants |= {
        "scales": np.float32([1, 1, 2, 2]),
        "boxes": np.float32([[1, 1, 4, 5]]),
        "images": [0],
        "crop": [3, 6],
    }
    nodes = [make_node("Conv", ["x", "weight"], ["features"])]
    for index, (op_type, inputs, attributes) in enumerate(READERS):
        nodes.append(make_node(op_type, ["features", *inputs], [f"y{index}"], **attributes))
    model = make_model(nodes, {"x": ("float32", [1, 8, "h", "w"])}, [node.output[0] for node in nodes[1:]], constants)
    feeds = [{"x": random_array(rng, shape)} for shape in ((1, 8, 9, 9), (1, 8, 6, 12))]
    check_model(model, *feeds, trainable=trainable)
