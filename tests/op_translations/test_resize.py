import json

import numpy as np
import pytest
from onnx.helper import make_node

import onnx_mx_import
from op_translations.core.errors import InvalidModelError, RunError, UnsupportedError
from tests.support import check_model, check_node, make_model, node_model, random_array, run_onnxruntime
from tests.support.differential import check_random_nodes, pick

TRANSFORMS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize")
SCALES = (2, 2, 3, 0.5, 1.5, 0.6, 0.7, 1.1, 1 / 3, 2.25, 1.3)


def random_resize(rng, mode):
    opset = pick(rng, 11, 13, 18, 19)
    rank = pick(rng, 2, 4) if mode == "cubic" else pick(rng, 2, 3, 4, 4, 5)
    axes = list(range(0 if rank == 2 else 2, rank))
    transform = pick(rng, *TRANSFORMS, *{11: ["tf_half_pixel_for_nn"], 19: ["half_pixel_symmetric"] * 2}.get(opset, []))
    keywords = {"opset": opset, "mode": mode, "coordinate_transformation_mode": transform}
    dtype = "float32"
    if mode == "nearest":
        keywords["nearest_mode"] = pick(rng, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        dtype = pick(rng, dtype, dtype, "uint8", "int32")
    elif mode == "cubic":
        keywords |= {"cubic_coeff_a": pick(rng, -0.75, -0.5), "exclude_outside": pick(rng, 0, 1)}
    if mode != "nearest" and opset >= 18 and transform != "tf_crop_and_resize" and rng.random() < 0.6:
        keywords |= {"antialias": 1, "exclude_outside": pick(rng, 0, 1)}
    x = random_array(rng, [rng.integers(3, 11) if axis in axes else pick(rng, 1, 2) for axis in range(rank)], dtype)
    named = range(rank)
    if opset >= 18 and rng.random() < 0.5:
        named = keywords["axes"] = [axis - pick(rng, 0, 0, 0, rank) for axis in rng.permutation(axes).tolist()]
    resized = [axis % rank in axes for axis in named]
    roi = scales = np.float32([]) if opset == 11 else None
    sizes = None
    if rng.random() < 0.5 and (transform, opset) != ("align_corners", 19):
        scales = np.float32([pick(rng, *SCALES) if changes else 1 for changes in resized])
    else:
        sizes = np.int64([rng.integers(1, 20) if new else x.shape[axis] for axis, new in zip(named, resized)])
        if min(keywords.get("axes", [-1])) >= 0:  # onnxruntime's policies pass over a negative axis
            keywords["keep_aspect_ratio_policy"] = pick(rng, "stretch", "not_larger", "not_smaller")
    if transform == "tf_crop_and_resize":
        ends = np.where(resized, rng.uniform([[-0.2], [0.6]], [[0.4], [1.2]], (2, len(resized))), [[0], [1]])
        roi, keywords["extrapolation_value"] = np.float32(ends).ravel(), 7.0
        # onnxruntime leaves an axis uncropped if it keeps its length.
        if sizes is None:
            scales[scales == np.float32(1.1)], scales[scales == np.float32(1.3)] = 2, 3
        else:
            sizes += np.equal(sizes, [x.shape[axis] for axis in named]) * resized
            keywords.pop("keep_aspect_ratio_policy", None)
    fed = rng.random() < 0.2
    keywords["constants"] = [
        slot for slot, z in enumerate([x, roi, scales, sizes]) if slot and not (fed and np.size(z))
    ]
    keywords["dynamic"] = pick(rng, False, {0: axes}, {0: range(rank)})
    keywords["dynamic_shapes"] = (
        fed or keywords.get("keep_aspect_ratio_policy", "stretch") != "stretch" or sizes is None and 1.3 in scales
    )
    return "Resize", [x, roi, scales, sizes], keywords


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_random_attributes(mode):
    check_random_nodes(lambda rng: random_resize(rng, mode), 28)


def test_random_early_opsets():
    def make(rng):
        opset, x = pick(rng, 7, 9, 10), random_array(rng, (1, 2, *rng.integers(3, 8, 2)))
        scales = [1.0, 1.0, *(pick(rng, 1.0, 2.0, 3.0, 1.5, 0.6 if opset == 10 else 2.5) for _ in range(2))]
        keywords = {"opset": opset, "mode": pick(rng, "nearest", "linear"), "constants": [1]}
        if opset == 7:
            return "Upsample", [x], keywords | {"scales": scales}
        return "Upsample" if opset == 9 else "Resize", [x, np.float32(scales)], keywords

    check_random_nodes(make, 12)


def test_the_first_upsample():
    attributes = {"height_scale": 1.0, "width_scale": 2.0, "mode": "bilinear"}
    model, feeds = node_model("Upsample", [np.float32([[[[1, 3]]]])], opset=1, **attributes)
    check_model(model, feeds, expected=[[np.float32([[[[1, 2, 3, 3]]]])]])


def test_linear_is_not_what_mxnet_would_do():
    """BilinearResize2D takes its scale from the sizes, and treats a length of 1 as pytorch_half_pixel does."""
    x = random_array(np.random.default_rng(0), (1, 1, 5, 5))
    check_node("Resize", [x, None, np.float32([1, 1, 1.5, 1.5])], constants=[2], mode="linear")
    check_node("Resize", [x[..., :2, :2], None, None, np.int64([1, 1, 1, 1])], constants=[3], mode="linear")


@pytest.mark.parametrize(("transform", "rounding"), [("asymmetric", "floor"), ("half_pixel", "round_prefer_floor")])
def test_whole_nearest_upsampling_only_repeats(transform, rounding):
    inputs = [random_array(np.random.default_rng(0), (1, 3, 5)), None, np.float32([1, 1, 8])]
    attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
    checkpoint = check_node("Resize", inputs, constants=[2], dynamic={0: [0, 2]}, **attributes)
    assert not {"take", "transpose"} & {node["op"] for node in json.loads(checkpoint.symbol_json)["nodes"]}


@pytest.mark.parametrize("scale", [0.5, 0.7, 0.9, 1.2, 1.3, 1 / 3, 10 / 3, 2**0.5])
def test_dynamic_lengths_round_as_in_onnxruntime(scale):
    inputs = [np.zeros((1, 1, 1), np.float32), None, np.float32([1, 1, scale])]
    model, _ = node_model("Resize", inputs, constants=[2], dynamic={0: [2]}, mode="linear")
    rng = np.random.default_rng(0)
    feeds = [{"x0": random_array(rng, (1, 1, length))} for length in (1, 3, 4, 10, 30, 1000)]
    check_model(model, *feeds, ways=["load"], dynamic_shapes=scale in (1.3, 2**0.5))


def test_a_length_past_float32s_precision_stops_a_checkpoint(tmp_path):
    """In float32 the product rounds up to the next whole number."""
    inputs = [np.zeros((1, 1, 2**23 + 5), np.uint8), None, np.float32([1, 1, 1.5])]
    model, feeds = node_model("Resize", inputs, constants=[2], dynamic={0: [2]})
    onnx_mx_import.convert(model).save(tmp_path / "model")
    with pytest.raises(RunError, match="so long"):
        onnx_mx_import.load(tmp_path / "model").run(feeds)


def test_down_and_up_by_300_on_a_length_from_data():
    nodes = [
        make_node("Mul", ["frames", "hop"], ["end"]),
        make_node("Slice", ["x", "zero", "end", "two"], ["signal"]),
        make_node("Resize", ["signal", "", "down"], ["coarse"], mode="linear"),
        make_node("Resize", ["coarse", "", "up"], ["fine"], mode="linear"),
    ]
    constants = {"hop": [300], "zero": [0], "two": [2], "down": np.float32([1, 1, 1 / 300])}
    constants["up"] = np.float32([1, 1, 300])
    model = make_model(nodes, {"x": ("float32", [1, 9, "t"]), "frames": ("int64", [1])}, ["coarse", "fine"], constants)
    x = random_array(np.random.default_rng(0), (1, 9, 60000))
    feeds = [{"x": x, "frames": np.int64([frames])} for frames in (1, 7, 200)]
    check_model(model, *feeds, dynamic_shapes=True, tolerance=3e-7)


@pytest.mark.parametrize(("mode", "antialias"), [("nearest", 0), ("linear", 0), ("linear", 1), ("cubic", 1)])
def test_sizes_from_another_input(mode, antialias):
    nodes = [
        make_node("Shape", ["like"], ["sizes"]),
        make_node("Resize", ["x", "", "", "sizes"], ["y"], mode=mode, antialias=antialias, axes=[2, 3]),
    ]
    model = make_model(nodes, {"x": ("float32", ["n", 2, "h", "w"]), "like": ("float32", ["rows", "columns"])}, ["y"])
    rng = np.random.default_rng(0)
    shapes = [((1, 2, 5, 40), (9, 3)), ((2, 2, 7, 1), (1, 4))]
    check_model(model, *({"x": random_array(rng, x), "like": random_array(rng, like)} for x, like in shapes))


def test_computed_scales_leave_the_channels_fixed():
    nodes = [make_node("Concat", ["ones", "fed"], ["scales"], axis=0), make_node("Resize", ["x", "", "scales"], ["y"])]
    model = make_model(nodes, {"x": ("float32", [1, 2, 3]), "fed": ("float32", [1])}, ["y"], {"ones": np.ones(2, "f")})
    feeds = {"x": random_array(np.random.default_rng(0), (1, 2, 3)), "fed": np.float32([2.5])}
    assert tuple(check_model(model, feeds, dynamic_shapes=True).signature.outputs[0].shape[:2]) == (1, 2)


@pytest.mark.parametrize("attributes", [{}, {"antialias": 1}])
def test_interpolated_integers_are_within_one(attributes):
    x = np.random.default_rng(0).integers(0, 256, (1, 3, 9, 9), np.uint8)
    model, feeds = node_model("Resize", [x, None, None, [1, 3, 4, 13]], constants=[3], mode="linear", **attributes)
    (actual,), (expected,) = onnx_mx_import.load(model).run(feeds), run_onnxruntime(model, feeds)
    assert actual.dtype == np.uint8
    assert np.abs(actual.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, 1e20, 2e9])
def test_a_bad_scale_is_an_error(scale):
    inputs = [np.zeros((1, 1, 4), np.float32), None, np.float32([1, 1, scale])]
    with pytest.raises((InvalidModelError, UnsupportedError)):
        onnx_mx_import.convert(node_model("Resize", inputs, constants=[2])[0])
    model, feeds = node_model("Resize", inputs)
    with pytest.raises(RunError):
        onnx_mx_import.load(model).run(feeds)


def test_a_negative_fed_size_is_an_error():
    model, feeds = node_model("Resize", [np.zeros((1, 1, 4), np.float32), None, None, [1, 1, -2]])
    with pytest.raises(RunError, match="negative"):
        onnx_mx_import.load(model).run(feeds)


def test_align_corners_with_a_fractional_length():
    inputs = [np.float32([[[1, 2, 3, 4]]]), None, np.float32([1, 1, 0.6])]
    attributes = {"mode": "linear", "coordinate_transformation_mode": "align_corners", "constants": [2]}
    check_node("Resize", inputs, opset=18, **attributes)
    model, feeds = node_model("Resize", inputs, opset=19, **attributes)
    with pytest.raises(UnsupportedError, match="disagree"):
        onnx_mx_import.convert(model)
    model.producer_name = "pytorch"
    check_model(model, feeds)
