"""GridSample, AffineGrid and DeformConv."""

import numpy as np
import pytest
from onnx.helper import make_node

import onnx_mx_import
from tests.support import check_model, make_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick


def test_random_grid_samples():
    def make(rng):
        opset = pick(rng, 16, 20, 22)
        mode = pick(rng, "nearest", *(("bilinear", "bicubic") if opset == 16 else ("linear", "cubic")))
        rank = 2 if opset == 16 or mode == "cubic" else pick(rng, 2, 3)
        batch, dtype = pick(rng, 1, 2), "float32" if opset == 16 else pick(rng, "float32", "float32", "float64")
        x = random_array(rng, (batch, pick(rng, 1, 3), *rng.integers(1, 7, rank)), dtype)
        grid = random_array(rng, (batch, *rng.integers(1, 6, rank), rank), dtype) * pick(rng, 1, 3)
        padding = pick(rng, "zeros", "border", "reflection")
        return (
            "GridSample",
            [x, grid],
            {"opset": opset, "mode": mode, "padding_mode": padding, "align_corners": pick(rng, 0, 1)},
        )

    check_random_nodes(make, 20)


def test_grid_sample_does_not_align_corners_by_default():
    """MXNet's BilinearSampler does, and would give 4."""
    model, feeds = node_model("GridSample", [np.float32([[[[4, 8]]]]), np.float32([[[[-1, 0]]]])])
    check_model(model, feeds, expected=[[np.float32([[[[2]]]])]])


@pytest.mark.parametrize(("padding", "expected"), [("zeros", [0, 0, 0]), ("border", [8, 4, 8]), ("reflection", None)])
def test_wild_grids_read_nothing_out_of_bounds(padding, expected):
    grid = np.float32([[[[np.inf, 0], [-np.inf, 0], [1e30, 0], [np.nan, np.nan]]]])
    model, feeds = node_model("GridSample", [np.float32([[[[4, 8]]]]), grid], padding_mode=padding)
    (y,) = onnx_mx_import.load(model).run(feeds)
    assert np.isnan(y.flat[3])
    assert expected is None or y.ravel()[:3].tolist() == expected


def test_random_affine_grids():
    def make(rng):
        rank, batch, fed = pick(rng, 2, 3), pick(rng, 1, 2), rng.random() < 0.3
        inputs = [random_array(rng, (batch, rank, rank + 1)), np.int64([batch, 3, *rng.integers(2, 6, rank)])]
        keywords = {"align_corners": pick(rng, 0, 1), "constants": [] if fed else [1], "dynamic_shapes": fed}
        return "AffineGrid", inputs, keywords | {"dynamic": pick(rng, False, {0: [0]})}

    check_random_nodes(make, 8)


def test_a_spatial_transformer_keeps_its_axes_dynamic():
    nodes = [
        make_node("Shape", ["x"], ["size"]),
        make_node("AffineGrid", ["theta", "size"], ["grid"]),
        make_node("GridSample", ["x", "grid"], ["y"]),
    ]
    model = make_model(nodes, {"x": ("float32", ["n", 2, "h", "w"]), "theta": ("float32", ["n", 2, 3])}, ["y"])
    rng = np.random.default_rng(0)
    shapes = (1, 2, 5, 4), (3, 2, 2, 7)
    check_model(model, *({"x": random_array(rng, s), "theta": random_array(rng, (s[0], 2, 3))} for s in shapes))


def test_random_deformable_convolutions():
    def make(rng):
        batch, group, offset_group = (pick(rng, 1, 2) for _ in range(3))
        kernel, strides, dilations, sizes = (rng.integers(*ends, 2) for ends in ((1, 4), (1, 3), (1, 3), (5, 9)))
        pads = rng.integers(0, 3, 4)
        lengths = (sizes + pads[:2] + pads[2:] - dilations * (kernel - 1) - 1) // strides + 1
        taps = offset_group * kernel.prod()
        shapes = (batch, 4, *sizes), (6, 4 // group, *kernel), (batch, taps * 2, *lengths), 6, (batch, taps, *lengths)
        inputs = [random_array(rng, shape) for shape in shapes]
        inputs[3:] = [pick(rng, None, x) for x in inputs[3:]]
        keywords = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist()}
        keywords |= {"group": group, "offset_group": offset_group, "opset": pick(rng, 19, 22)}
        dynamic = pick(rng, False, dict.fromkeys((0, 2, 4), (0, 2, 3)))
        return "DeformConv", inputs, keywords | {"dynamic": dynamic, "constants": pick(rng, (), (1, 3))}

    check_random_nodes(make, 8)
