import mxnet as mx
import numpy as np
import pytest

import onnx_mx_import
from tests.support import check_model, check_node, node_model, stock_runner
from tests.support.scripts import assert_stops, floats, script

MANY = np.full((100, 200), 0.25, "float32")
# Inputs, attributes, and the result's mean and standard deviation.
CASES = {
    "RandomNormal": ([], {"shape": MANY.shape, "mean": 3.0, "scale": 2.0}, 3, 2),
    "RandomUniform": ([], {"shape": MANY.shape, "low": -1.0, "high": 5.0}, 2, 3**0.5),
    "RandomNormalLike": ([MANY], {"seed": 1.0}, 0, 1),
    "RandomUniformLike": ([MANY.astype("int64")], {"dtype": 1}, 0.5, 12**-0.5),
    "Bernoulli": ([MANY], {}, 0.25, 3**0.5 / 4),
    "Dropout": ([MANY, np.float32(0.75), True], {}, 0.25, 3**0.5 / 4),
}


@pytest.mark.parametrize("op_type", CASES)
@pytest.mark.parametrize("constant", [False, True])
def test_numbers_stay_random_and_follow_the_seed(op_type, constant):
    inputs, attributes, mean, deviation = CASES[op_type]
    model, feeds = node_model(op_type, inputs, constants=range(3 * constant), dynamic=True, **attributes)
    runner = onnx_mx_import.load(model)
    mx.random.seed(5)
    (first,), (second,) = runner.run(feeds), runner.run(feeds)
    mx.random.seed(5)
    assert (runner.run(feeds)[0] == first).all() and (first != second).any()
    assert (first.shape, first.dtype) == (MANY.shape, "float32")
    assert abs(first.mean() - mean) < 0.03 * deviation and abs(first.std() - deviation) < 0.03 * deviation


@pytest.mark.parametrize("way", ["gluon", "module"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_equal_nodes_and_the_steps_of_a_loop_draw_apart(tmp_path, way, dtype):
    body = "b (float[?] row) => (r) { r = RandomNormalLike(x) }"
    text = f"p = RandomUniformLike(x) q = RandomUniformLike(x) y = Scan<num_scan_inputs=1, body = {body}>(x)"
    kind = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    checkpoint = onnx_mx_import.convert(script(f"{kind}[T, 9] x", "p, q, y", text))
    checkpoint.save(tmp_path / "model")
    p, q, y = stock_runner(tmp_path / "model", checkpoint.signature, way)({"x": floats(2, 9).astype(dtype)})
    assert p.dtype == y.dtype == dtype and (p != q).any() and (y[0] != y[1]).any()


def test_certain_outcomes():
    chances = np.tile(np.float32([0, 1]), 5000)
    check_model(*node_model("Bernoulli", [chances], dtype=9), expected=[[chances > 0]])


@pytest.mark.parametrize(("dtype", "samples"), [(6, 1), (7, 20000)])
def test_multinomial_takes_unscaled_logarithms(dtype, samples):
    chances = np.array([[0.1, 0.0, 0.9, 0.0], [0.0, 0.5, 0.25, 0.25]])
    with np.errstate(divide="ignore"):
        logits = (np.log(chances) + 200).astype("float32")
    model, feeds = node_model("Multinomial", [logits], dynamic=True, dtype=dtype, sample_size=samples)
    (drawn,) = onnx_mx_import.load(model).run(feeds)
    assert (drawn.shape, drawn.dtype) == ((2, samples), "int32" if dtype == 6 else "int64")
    shares = np.array([np.bincount(row, minlength=4) for row in drawn]) / samples
    assert not shares[chances == 0].any() and abs(shares - chances).max() < 3 / samples**0.5


@pytest.mark.parametrize(
    ("opset", "attributes"), [(1, {"is_test": 1}), (6, {"is_test": 1}), (7, {}), (10, {}), (22, {})]
)
def test_dropout_leaves_no_node_for_inference(opset, attributes):
    x = floats(2, 3)
    model, feeds = node_model("Dropout", [x], opset=opset, outputs=2, **attributes)
    checkpoint = check_model(model, feeds, expected=[[x, np.ones((2, 3), bool if opset >= 10 else x.dtype)]])
    assert '"op":"Dropout"' not in checkpoint.symbol_json


def test_the_first_dropouts_train_unless_told_otherwise():
    model, feeds = node_model("Dropout", [MANY], opset=6, outputs=2)
    y, mask = onnx_mx_import.load(model).run(feeds)
    assert (y == mask / 2).all() and 0.48 < mask.mean() < 0.52


def test_dropout_with_a_fed_mode():
    check_node("Dropout", [floats(2, 3), np.float32(0.5), False], outputs=2)
    assert_stops(*node_model("Dropout", [floats(2, 3), np.float32(1), True]), "ratio must be")


@pytest.mark.parametrize("training_mode", [None, True])
def test_trainable_dropout_follows_the_train_mode(training_mode):
    model, _ = node_model("Dropout", [MANY, np.float32(0.75), training_mode], constants=(1, 2), outputs=2)
    block, x = onnx_mx_import.import_to_gluon(model, trainable=True), mx.nd.array(MANY)
    y, mask = block(x)
    assert (y.asnumpy() == MANY).all() and mask.asnumpy().all()
    x.attach_grad()
    with mx.autograd.record():
        y, mask = block(x)
    y.backward()
    mask = mask.asnumpy()
    assert 0.23 < mask.mean() < 0.27 and (y.asnumpy() == mask).all() and (x.grad.asnumpy() == 4 * mask).all()
