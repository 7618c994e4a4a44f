"""Each rewrite gives onnxruntime's values, and leaves alone what only looks like its pattern."""

import json
import math

import numpy as np
import pytest

from tests.passes.nets import Net, operators
from tests.support import check_model

SHAPE = ("batch", "time", 64)


def check(net, *outputs):
    return operators(check_model(net.model(*outputs), net.feed(batch=1, time=1), net.feed(batch=3, time=7)))


@pytest.mark.parametrize("bias_shape, folds", [((8,), True), ((1,), False), ((1, 1, 1, 8), False)])
def test_a_bias_joins_its_product(bias_shape, folds):
    net = Net(x=SHAPE)
    found = check(net, net.Add(net.normal(*bias_shape), net.MatMul("x", net.normal(64, 8))))
    assert found["broadcast_add"] == (not folds)


def layer_norm(net, axis=-1, power=2.0):
    centred = net.Sub("x", net.ReduceMean("x", [axis]))
    return net.Div(centred, net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, power), [axis]), 1e-5)))


def test_layer_norm_takes_its_scale_and_shift():
    net = Net(x=SHAPE)
    found = check(net, net.Add(net.Mul(layer_norm(net), net.normal(64)), net.normal(64)))
    assert found["LayerNorm"] == 1 and not found["broadcast_mul"] + found["broadcast_add"] + found["mean"]


def test_layer_norm_takes_no_scale_after_a_shift():
    net = Net(x=SHAPE)
    assert check(net, net.Mul(net.Add(layer_norm(net), net.normal(64)), net.normal(64)))["broadcast_mul"] == 1


@pytest.mark.parametrize("unlike", [{"axis": 1}, {"power": 4.0}])
def test_other_normalisations_stay(unlike):
    net = Net(x=SHAPE)
    assert not check(net, layer_norm(net, **unlike))["LayerNorm"]


def erf_gate(net, divisor=2**0.5):
    return net.Add(net.Erf(net.Div("x", divisor)), 1.0)


def tanh_gate(net):
    return net.Add(1.0, net.Tanh(net.Mul(net.Add("x", net.Mul(net.Pow("x", 3.0), 0.044715)), math.sqrt(2 / math.pi))))


@pytest.mark.parametrize("gate", [erf_gate, tanh_gate])
@pytest.mark.parametrize("order", range(3))
def test_gelu_in_any_order(gate, order):
    net = Net(x=SHAPE)
    first, second, third = (["x", gate(net), 0.5] * 2)[order : order + 3]
    found = check(net, net.Mul(net.Mul(first, second), third))
    assert not found["erf"] + found["tanh"] + found["_plus_scalar"]


@pytest.mark.parametrize("divisor, half", [(1.4, 0.5), (2**0.5, 0.51)])
def test_other_constants_are_no_gelu(divisor, half):
    net = Net(x=SHAPE)
    assert check(net, net.Mul(net.Mul("x", erf_gate(net, divisor)), half))["erf"] == 1


def attention(guarded, mask=True):
    net = Net(q=("batch", 2, "time", 8), k=("batch", 2, 8, "time"), v=("batch", 2, "time", 8))
    if mask:
        mask, net.inputs["mask"] = "mask", ("batch", 1, "time", "time")
    else:
        mask = net.Where(net.Expand(True, net.Shape("k", start=3)), 0.0, -np.inf)
    weights = net.Softmax(net.Add(net.Div(net.MatMul("q", "k"), 8**0.5), mask))
    return net, net.MatMul(net.Where(net.IsNaN(weights), 0.0, weights) if guarded else weights, "v")


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("time", [3, 21])
def test_attention_with_rows_that_are_masked_out_or_not_numbers(guarded, time):
    net, output = attention(guarded)
    feed = net.feed(batch=2, time=time)
    feed["mask"][0, 0, 0], feed["mask"][0, 0, 1, 1:], feed["mask"][0, 0, 2] = -np.inf, -np.inf, np.finfo("f").min
    for row in range(0, time, 2):
        feed["mask"][1, 0, row, row] = np.nan if row % 4 else np.inf
    checkpoint = check_model(net.model(output), feed)
    (softmax,) = (node for node in json.loads(checkpoint.symbol_json)["nodes"] if node["op"] == "softmax")
    assert "temperature" not in softmax["attrs"] and not operators(checkpoint)["_npi_where"]


def test_scores_that_may_have_another_layout_keep_the_safe_softmax():
    net = Net(sink=("batch", 2, "time", 1), x=("batch", 2, "time", 7), v=("batch", 2, 8, 4))
    checkpoint = check_model(
        net.model(net.MatMul(net.Softmax(net.Concat("sink", "x", axis=3)), "v")), net.feed(batch=2, time=3)
    )
    assert "temperature" in checkpoint.symbol_json


@pytest.mark.parametrize("guarded", [False, True])
def test_a_mask_of_keys_joins_the_product(guarded):
    net, output = attention(guarded)
    net.inputs["mask"] = "batch", 1, 1, "time"
    feed = net.feed(batch=3, time=9)
    feed["mask"][0, ..., 5:], feed["mask"][1, ..., :4], feed["mask"][2] = -np.inf, np.finfo("f").min, -np.inf
    assert not operators(check_model(net.model(output), feed, net.feed(batch=1, time=20)))["broadcast_add"]


def test_a_mask_of_zeros_goes():
    net, output = attention(False, mask=False)
    assert not check(net, output)["broadcast_add"]


def test_a_residual_block_keeps_the_layout_and_its_names():
    net = Net(x=("batch", 16, 5, 5))
    x = net.Relu(net.conv("x", 16, 16, 3, 3, pads=[1] * 4))
    for _ in range(2):
        x = net.Relu(net.Add(net.conv(x, 16, 16, 3, 3, pads=[1] * 4), x))
    checkpoint = check_model(net.model(x), net.feed(batch=1), net.feed(batch=2))
    found = operators(checkpoint)
    assert (found["Activation"], found["elemwise_add"]) == (3, 2)
    names = {node["name"] for node in json.loads(checkpoint.symbol_json)["nodes"]}
    assert names >= {*net.constants, *(node.output[0] for node in net.nodes)}


def test_a_convolution_beside_a_solved_length_gets_a_loop_of_its_own():
    """Left in the main graph, it races with the nested graph for their shared memory, and now and then loses."""
    net = Net(x=("batch", 8, 4, 4), rows=("count",))
    shape = net.Concat(net.Shape("rows"), [-1], axis=0)
    checkpoint = check_model(net.model(net.Reshape(net.conv("x", 8, 8, 1, 1), shape)), net.feed(batch=3, count=4))
    assert operators(checkpoint)["_CachedOp"] and not operators(checkpoint)["Convolution"]
