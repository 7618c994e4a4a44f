"""NonMaxSuppression, RoiAlign and MaxRoiPool."""

import numpy as np
import pytest
from onnx.helper import make_node

import onnx_mx_import
from op_translations.core.errors import RunError
from tests.support import check_model, check_node, make_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick


def test_random_suppressions():
    def make(rng):
        batch, classes, count = pick(rng, 1, 2), pick(rng, 1, 3), pick(rng, 1, 5, 40)
        # Whole numbers make ties, among scores and with the threshold.
        boxes = np.float32(pick(rng, rng.integers(0, 5, (batch, count, 4)), rng.random((batch, count, 4))))
        scores = np.float32(rng.integers(-3, 6, (batch, classes, count)))
        limit = np.int64([pick(rng, 0, 2, 10, 10, 2**63 - 1)])
        overlap = np.float32([pick(rng, 0, 0.5, 1 / 3, 0.2, 1 / 7, 1)])
        floor = pick(rng, None, np.float32([pick(rng, -1, 2, 9)]))
        keywords = {"center_point_box": pick(rng, 0, 1), "opset": pick(rng, 10, 11), "dynamic_shapes": True}
        keywords["constants"] = pick(rng, (2, 3, 4), (3,), ())
        return "NonMaxSuppression", [boxes, scores, limit, overlap, floor], keywords

    check_random_nodes(make, 16)


def test_suppression_keeps_a_score_of_minus_infinity():
    boxes = np.float32([[[0, 0, 1, 1], [2, 2, 3, 3], [np.nan, 0, np.inf, 1]]])
    inputs = [boxes, np.float32([[[-np.inf, np.inf, 1]]]), np.int64([5]), np.float32([0.5])]
    check_node("NonMaxSuppression", inputs, constants=[2, 3], dynamic_shapes=True)


def random_regions(rng):
    x = random_array(rng, (2, pick(rng, 1, 3), *rng.integers(1, 9, 2)))
    boxes = np.float32(rng.uniform(-3, 12, (pick(rng, 1, 6), 4)))
    boxes[::2] = np.sort(boxes[::2], axis=1)
    boxes[3:4, 2] = boxes[3:4, 0]
    return x, boxes, rng.integers(0, 2, len(boxes))


def test_random_roi_aligns():
    def make(rng):
        keywords = {"opset": pick(rng, 10, 16, 21), "mode": pick(rng, "avg", "avg", "max")}
        keywords |= {"output_height": pick(rng, 1, 3), "output_width": pick(rng, 1, 2)}
        keywords |= {"sampling_ratio": pick(rng, 0, 0, 1, 2), "spatial_scale": pick(rng, 1.0, 0.3, 2.0)}
        if keywords["opset"] > 10:
            keywords["coordinate_transformation_mode"] = pick(rng, "half_pixel", "half_pixel", "output_half_pixel")
        keywords["dynamic_shapes"] = keywords["mode"] == "max" and not keywords["sampling_ratio"]
        return "RoiAlign", random_regions(rng), keywords

    check_random_nodes(make, 16)


def test_random_max_roi_pools():
    def make(rng):
        x, boxes, images = random_regions(rng)
        keywords = {"pooled_shape": rng.integers(1, 4, 2).tolist(), "spatial_scale": pick(rng, 1.0, 0.3, 2.0)}
        return "MaxRoiPool", [x, np.float32(np.column_stack([images, boxes]))], keywords

    check_random_nodes(make, 8)


@pytest.mark.parametrize("ratio", [0, 2])
def test_regions_without_area(ratio):
    """MXNet's ROIAlign ends the process on these."""
    x = random_array(np.random.default_rng(0), (1, 2, 5, 5))
    boxes = np.float32([[0, 0, 0, 0], [1, 1, 1, 3], [3, 3, 2.5, 2.5], [1, 1, 3, 3]])
    check_node("RoiAlign", [x, boxes, np.zeros(4, np.int64)], sampling_ratio=ratio)


@pytest.mark.parametrize(
    ("corner", "image", "reason"),
    [(np.nan, 0, "finite"), (np.inf, 0, "finite"), (1e8, 0, "samples"), (2, 1, "batch index"), (2, -1, "batch index")],
)
def test_bad_regions_stop_the_run(corner, image, reason):
    inputs = [np.ones((1, 1, 4, 4), np.float32), np.float32([[0, 0, corner, corner]]), np.int64([image])]
    model, feeds = node_model("RoiAlign", inputs)
    with pytest.raises(RunError, match=reason):
        onnx_mx_import.load(model).run(feeds)


def test_a_detector_may_find_nothing():
    nodes = [
        make_node("NonMaxSuppression", ["boxes", "scores", "limit", "overlap", "floor"], ["selected"]),
        make_node("Gather", ["selected", "zero"], ["images"], axis=1),
        make_node("Gather", ["selected", "two"], ["indices"], axis=1),
        make_node("Gather", ["boxes", "indices"], ["found"], axis=1),
        make_node("Gather", ["scores", "indices"], ["found_scores"], axis=2),
        make_node("NonMaxSuppression", ["found", "found_scores", "limit"], ["again"]),
        make_node("Gather", ["found", "zero"], ["regions"]),
        make_node("RoiAlign", ["x", "regions", "images"], ["crops"], output_height=4, output_width=4),
        make_node("MaxPool", ["crops"], ["y"], kernel_shape=[2, 2]),
    ]
    inputs = {"x": ("float32", [1, 2, 8, 8]), "boxes": ("float32", [1, "n", 4]), "scores": ("float32", [1, 1, "n"])}
    constants = {"limit": [9], "overlap": np.float32([0.5]), "floor": np.float32([0]), "zero": 0, "two": 2}
    rng = np.random.default_rng(0)
    feeds = {"x": random_array(rng, (1, 2, 8, 8)), "boxes": np.sort(np.float32(rng.uniform(0, 8, (1, 6, 4))))}
    scores = np.float32(rng.random((1, 1, 6)))
    model = make_model(nodes, inputs, ["y", "again"], constants)
    check_model(model, feeds | {"scores": scores}, feeds | {"scores": -scores}, dynamic_shapes=True)
