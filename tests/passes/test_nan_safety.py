import numpy as np
import pytest

import onnx_mx_import
from tests.passes.nets import Net
from tests.support import assert_close, check_model, run_onnxruntime


def with_nan(feeds):
    x = feeds["x"].copy()
    x.flat[x.size // 2] = np.nan
    return {"x": x}


@pytest.mark.parametrize("batch", [1, "batch"])
def test_nan_before_a_relu_of_onednn_stops_a_checkpoint_and_passes_through_load(batch):
    net = Net(x=(batch, 16, 6, 6))
    model = net.model(net.conv(net.Relu(net.conv("x", 16, 16, 1, 1)), 16, 16, 1, 1))
    feeds = net.feed(batch=2)
    runner, poisoned = onnx_mx_import.load(check_model(model, feeds)), with_nan(feeds)
    with pytest.raises(onnx_mx_import.RunError, match="holds NaN"):
        runner.run(poisoned)
    assert_close(runner.run(feeds), run_onnxruntime(model, feeds))
    assert_close(onnx_mx_import.load(model).run(poisoned), run_onnxruntime(model, poisoned))


@pytest.mark.parametrize("activation", ["Relu", "LeakyRelu", "Tanh", "Sigmoid", "Gelu"])
def test_a_windowed_stack_keeps_nan(activation):
    net = Net(x=(1, 16, "time"))
    model = net.model(getattr(net, activation)(net.conv(net.conv("x", 16, 16, 3, pads=[1, 1]), 16, 16, 1)))
    check_model(model, with_nan(net.feed(time=301)))


@pytest.mark.parametrize("activation", ["Tanh", "Sigmoid", "Gelu"])
def test_vectorised_activations_keep_nan(activation):
    net = Net(x=("batch", 128))
    check_model(net.model(getattr(net, activation)("x")), with_nan(net.feed(batch=2)))


def test_attention_keeps_nan():
    net = Net(x=(1, 2, "time", 16))
    scores = net.Div(net.MatMul("x", net.Transpose("x", perm=[0, 1, 3, 2])), 4.0)
    check_model(net.model(net.MatMul(net.Softmax(scores), "x")), with_nan(net.feed(time=70)))
