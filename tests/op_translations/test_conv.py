import numpy as np
import pytest
from onnx.helper import make_node

import onnx_mx_import
from tests.support import check_model, check_node, make_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick


def random_conv(rng, op_type):
    rank, group = int(rng.integers(1, 4)), pick(rng, 1, 1, 2, 4)
    per_group_in, per_group_out = (pick(rng, 1, 3, 8, 16 if rank < 3 else 2) for _ in range(2))
    kernel, strides, dilations = (rng.integers(1, high, rank).tolist() for high in (5, 4, 3))
    keywords = {"group": group, "strides": strides, "dilations": dilations, "opset": pick(rng, 8, 11, 22)}
    form = pick(rng, "pads", "pads", "pads", "SAME_UPPER", "SAME_LOWER", "VALID", "output_shape")
    sizes = rng.integers(*((6, 12) if op_type == "Conv" else (1, 7)), rank)
    if form == "pads":
        keywords["pads"] = rng.integers(0, 5, 2 * rank).tolist()
    elif form != "output_shape":
        keywords["auto_pad"] = form
        if op_type == "Conv":
            keywords["dilations"] = [1] * rank  # onnxruntime takes no other beside auto_pad
    channels = (group * per_group_out, per_group_in)
    if op_type == "ConvTranspose":
        channels = (group * per_group_in, per_group_out)
        keywords["output_padding"] = [int(rng.integers(stride)) for stride in strides]
        if form == "output_shape":
            full = (sizes - 1) * strides + (np.array(kernel) - 1) * dilations + 1
            keywords["output_shape"] = np.maximum(full - rng.integers(-1, 4, rank), 1).tolist()
    x = random_array(rng, (pick(rng, 1, 2), group * per_group_in, *sizes))
    bias = pick(rng, None, random_array(rng, group * per_group_out))
    keywords["dynamic"] = pick(rng, False, {0: [0, *range(2, rank + 2)]})
    keywords["constants"] = pick(rng, (1, 2), (1, 2), (1, 2), ())
    return op_type, [x, random_array(rng, (*channels, *kernel)), bias], keywords


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_random_attributes(op_type):
    check_random_nodes(lambda rng: random_conv(rng, op_type), 60)


@pytest.mark.parametrize(("stride", "expected"), [(1, [12, 123, 234, 340]), (2, [10, 102, 20, 203, 30, 304, 40])])
def test_conv_transpose_pads_remove_output(stride, expected):
    """Padding the input gives 8 and 13 values. Negating the widths gives [2, 23, 230, 300], and 5 values."""
    inputs = [np.float32([[[1, 2, 3, 4]]]), np.float32([[[1, 10, 100]]])]
    model, feeds = node_model("ConvTranspose", inputs, constants=[1], strides=[stride], pads=[1, 1])
    check_model(model, feeds)
    assert onnx_mx_import.load(model).run(feeds)[0].ravel().tolist() == expected


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_fed_weights_are_read_on_each_call(op_type, rank):
    rng = np.random.default_rng(0)
    shapes = (1, 8, *[4] * rank), (8, 8, *[2] * rank)
    model, feeds = node_model(op_type, [random_array(rng, shape) for shape in shapes])
    check_model(model, feeds, {name: random_array(rng, x.shape) for name, x in feeds.items()})


def test_one_weight_serves_a_conv_and_its_transpose():
    rng = np.random.default_rng(0)
    nodes = [make_node("Conv", ["x", "w"], ["h"]), make_node("ConvTranspose", ["h", "w"], ["y"])]
    model = make_model(nodes, {"x": ("f", ["n", 16, 6, 6])}, ["y"], {"w": random_array(rng, (16, 16, 3, 3))})
    check_model(model, *({"x": random_array(rng, (n, 16, 6, 6))} for n in (1, 2, 1)))


def test_float16():
    rng = np.random.default_rng(0)
    inputs = [random_array(rng, shape, "float16") for shape in ((1, 4, 9), (6, 4, 3), (6,))]
    check_node("Conv", inputs, constants=[1, 2], tolerance=1e-3)


def test_a_shape_template_outlives_a_tensor_in_onednn_layout():
    rng = np.random.default_rng(0)
    inputs = [random_array(rng, shape) for shape in ((2, 1, 2, 6), (1, 1, 3, 4), (1,))]
    check_node("ConvTranspose", inputs, strides=[3, 3], dilations=[1, 2], output_padding=[2, 1])
