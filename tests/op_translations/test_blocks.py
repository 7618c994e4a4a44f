"""Col2Im and CenterCropPad."""

import numpy as np
import pytest
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator

import onnx_mx_import
from op_translations.core.errors import RunError
from tests.support import check_model, make_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape


def test_random_col2im():
    def make(rng):
        rank, constants = pick(rng, 1, 2, 2, 3), pick(rng, (1, 2), (1, 2), (2,), ())
        block, strides, dilations = (rng.integers(1, high, rank) for high in (5, 4, 3 if rank == 2 else 2))
        pads = rng.integers(0, 3, 2 * rank)
        image = (block - 1) * dilations + rng.integers(1, 6, rank)
        counts = (image + pads[:rank] + pads[rank:] - dilations * (block - 1) - 1) // strides + 1
        x = random_array(rng, (pick(rng, 1, 2), pick(rng, 1, 3) * block.prod(), counts.prod()))
        keywords = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
        keywords |= {"dynamic": pick(rng, False, {0: [0, 1, 2]}), "constants": constants}
        return "Col2Im", [x, image, block], keywords | {"dynamic_shapes": len(constants) < 2}

    check_random_nodes(make, 12)


@pytest.mark.parametrize(
    ("shape", "image", "block", "attributes"),
    [
        ((2, 6, 3), [6], [2], {"strides": [2], "dilations": [2], "pads": [1, 0]}),
        ((1, 9, 9), [9], [3], {"strides": [1], "dilations": [2], "pads": [2, 2]}),
        ((1, 12, 20), [2, 4, 6], [1, 2, 2], {"strides": [3, 2, 1], "dilations": [1, 2, 2], "pads": [2, 2, 0, 2, 0, 1]}),
    ],
)
def test_col2im_with_dilations_in_one_or_three_axes(shape, image, block, attributes):
    """onnxruntime is wrong here."""
    inputs = [random_array(np.random.default_rng(0), shape), image, block]
    model, feeds = node_model("Col2Im", inputs, constants=[1, 2], **attributes)
    check_model(model, feeds, expected=[ReferenceEvaluator(model).run(None, feeds)])


def test_overlap_add_of_a_long_signal():
    """Anything quadratic in the 50,000 frames would be past MXNet's limit."""
    nodes = [
        make_node("Shape", ["x"], ["frames"], start=2),
        make_node("Mul", ["frames", "hop"], ["hops"]),
        make_node("Add", ["hops", "tail"], ["image"]),
        make_node("Col2Im", ["x", "image", "block"], ["y"], strides=[1, 4]),
    ]
    constants = {"hop": [0, 4], "tail": [1, 6], "block": [1, 10]}
    model = make_model(nodes, {"x": ("float32", ["n", 10, "frames"])}, ["y"], constants)
    rng = np.random.default_rng(0)
    check_model(model, *({"x": random_array(rng, shape)} for shape in ((2, 10, 1), (3, 10, 7), (1, 10, 50000))))


def test_col2im_checks_the_number_of_blocks():
    model, feeds = node_model("Col2Im", [np.zeros((1, 2, 3), np.float32), [1, 6], [1, 2]], constants=[2])
    with pytest.raises(RunError):
        onnx_mx_import.load(model).run(feeds)


def test_random_center_crop_pads():
    def make(rng):
        x = random_array(rng, random_shape(rng, 1, 4, 7), pick(rng, "float32", "int64", "uint8"))
        axes = (rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)] - pick(rng, 0, x.ndim)).tolist()
        fed = rng.random() < 0.3
        keywords = {"axes": axes, "constants": [] if fed else [1], "dynamic_shapes": fed}
        keywords["dynamic"] = pick(rng, False, {0: range(x.ndim)})
        return "CenterCropPad", [x, rng.integers(1, 9, len(axes))], keywords

    check_random_nodes(make, 12)
