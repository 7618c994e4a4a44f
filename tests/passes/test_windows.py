"""Stacks of convolutions run in windows, and give what the whole signal would."""

import json
import os
import subprocess
import sys

import mxnet as mx
import numpy as np
import pytest

import onnx_mx_import
from onnx_mx_import.passes.windows.marks import WINDOWING
from onnx_mx_import.runner.engine.loops.precision import has_bfloat16
from op_translations.core.errors import RunError
from tests.passes.bfloat16 import round_in_float32
from tests.passes.nets import Net, is_windowed, operators
from tests.support import assert_close, check_model, run_onnxruntime, stock_runner


def vocoder(mode="constant"):
    net = Net(x=("batch", 8, "time"))
    x = net.conv(net.pad("x", 2, 2, "edge"), 8, 32, 5)
    x = net.ConvTranspose(net.LeakyRelu(x), net.normal(32, 16, 10), strides=[5], pads=[3, 3], output_padding=[1])
    for dilation in 1, 4:
        padded = net.pad(net.LeakyRelu(x), dilation, dilation, mode)
        x = net.Mul(net.Add(x, net.conv(padded, 16, 16, 3, dilations=[dilation])), 0.7)
    x = net.ConvTranspose(x, net.normal(16, 16, 8), net.normal(16), strides=[4], pads=[2, 2])
    return net, net.model(net.Tanh(net.conv(x, 16, 1, 7, pads=[3, 3])))


def loops(checkpoint):
    nodes = json.loads(checkpoint.symbol_json)["nodes"]
    return [node for node in nodes if WINDOWING in node.get("attrs", {})]


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_every_length_from_one_past_the_largest_window(mode):
    net, model = vocoder(mode)
    lengths = [1, 2, 3, 47, 48, 49, 95, 96, 97, 191, 192, 193, 500]
    assert is_windowed(check_model(model, *(net.feed(batch=1 + time % 3, time=time) for time in lengths)))


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_the_engine_shares_windows_among_any_number_of_workers(threads, monkeypatch):
    monkeypatch.setattr("onnx_mx_import.runner.engine.crew.thread_count", lambda: threads)
    net, model = vocoder("reflect")
    check_model(model, *(net.feed(batch=2, time=time) for time in range(1, 1700, 163)), ways=["load"])


def wavenet(channels=16):
    net = Net(audio=("batch", 1, "samples"), mel=("batch", 8, "time"))
    image = net.Resize(net.Unsqueeze("mel", [1]), "", [1.0, 1, 1, 4], coordinate_transformation_mode="asymmetric",
                       nearest_mode="floor")  # fmt: skip
    condition = net.Squeeze(net.conv(image, 1, 1, 1, 9, pads=[0, 4, 0, 4]), [1])
    x, skips = net.conv("audio", 1, channels, 1), []
    for dilation in 1, 8, 64:
        long = net.conv(x, channels, 2 * channels, 3, dilations=[dilation], pads=[2 * dilation] * 2)
        causal = net.Slice(long, [0], net.Shape(x, start=2), [2])
        both = net.Add(causal, net.conv(condition, 8, 2 * channels, 1))
        first, second = (net.Slice(both, [start], [start + channels], [1]) for start in (0, channels))
        gated = net.Mul(net.Tanh(first), net.Sigmoid(second))
        x = net.Mul(net.Add(net.conv(gated, channels, channels, 1), x), 0.5**0.5)
        skips.append(net.conv(gated, channels, channels, 1))
    return net, net.model(net.Add(net.Add(*skips[:2]), skips[2]))


@pytest.mark.parametrize("channels", [16, 32])
def test_gated_causal_layers_with_upsampled_conditioning(channels):
    net, model = wavenet(channels)
    assert is_windowed(check_model(model, *(net.feed(batch=2, time=time, samples=4 * time) for time in (1, 30, 700))))
    with pytest.raises(RunError):
        onnx_mx_import.load(model).run(net.feed(batch=1, time=30, samples=119))


@pytest.mark.parametrize("shape", [("batch", 1, "time"), (1, 16, "time"), ("batch", 16, 1), (16, 1), (1,)])
def test_an_operand_from_outside_broadcasts(shape):
    net = Net(x=("batch", 16, "time"), other=shape)
    x = net.Sub("other", net.conv("x", 16, 16, 3, pads=[1, 1]))
    model = net.model(net.conv(net.Mul(x, "other"), 16, 16, 3, pads=[1, 1]))
    assert is_windowed(check_model(model, net.feed(batch=2, time=1), net.feed(batch=3, time=230)))


def test_a_projected_vector_of_dynamic_length_one_still_broadcasts():
    net = Net(x=("batch", 16, "time"), speaker=("batch", 4, "one"))
    x = net.Add(net.conv("x", 16, 16, 3, pads=[1, 1]), net.conv("speaker", 4, 16, 1))
    model = net.model(net.conv(net.conv(x, 16, 16, 3, pads=[1, 1]), 16, 16, 3, pads=[1, 1]))
    check_model(model, *(net.feed(batch=2, time=230, one=one) for one in (1, 230)))


def test_a_long_fixed_length_is_windowed_and_a_short_one_is_not():
    for time, expected in (3000, True), (50, False):
        net = Net(x=(2, 8, time))
        model = net.model(net.conv(net.Relu(net.conv("x", 8, 16, 5)), 16, 4, 3, pads=[2, 0]))
        assert is_windowed(check_model(model, net.feed())) == expected


def test_what_reads_the_whole_signal_stays_between_the_stacks():
    net = Net(x=("batch", 8, "time"))
    x = net.conv(net.conv("x", 8, 16, 3), 16, 16, 3)
    x = net.Add(x, net.InstanceNormalization(x, net.normal(16), net.normal(16)))
    model = net.model(net.conv(net.conv(net.pad(x, 2, 2, "wrap"), 16, 16, 3), 16, 16, 3))
    checkpoint = check_model(model, net.feed(batch=2, time=9), net.feed(batch=1, time=400))
    assert is_windowed(checkpoint) and operators(checkpoint)["LayerNorm"] == 1


def test_a_convolution_beside_a_loop_gets_a_loop_of_its_own():
    net = Net(x=("batch", 16, "time"))
    x = net.conv(net.conv(net.conv("x", 16, 64, 3, strides=[2]), 64, 64, 3), 64, 64, 3)
    checkpoint = check_model(net.model(x), *(net.feed(batch=2, time=time) for time in (11, 3000, 3001)))
    assert is_windowed(checkpoint) and operators(checkpoint)["_foreach"] > len(loops(checkpoint))


def test_so_does_a_join_that_chooses_its_own_layout():
    net = Net(x=("batch", 16, "time"), y=("batch", 1, 4, 5))
    model = net.model(net.conv(net.conv("x", 16, 16, 3), 16, 16, 3), net.Concat("y", net.Neg("y"), "y", axis=1))
    checkpoint = check_model(model, net.feed(batch=2, time=11))
    assert operators(checkpoint)["_foreach"] > len(loops(checkpoint))


def test_a_convolution_pads_a_mirrored_signal_further():
    net = Net(x=(1, 16, "time"))
    model = net.model(net.conv(net.pad(net.conv("x", 16, 16, 1), 2, 2, "reflect"), 16, 16, 3, pads=[1, 1]))
    assert is_windowed(check_model(model, net.feed(time=500)))


def test_a_signal_too_short_to_reflect_stops_the_run():
    net = Net(x=(1, 16, "time"))
    model = net.model(net.conv(net.pad(net.conv("x", 16, 16, 1), 3, 3, "reflect"), 16, 16, 7))
    runner, feed = onnx_mx_import.load(onnx_mx_import.convert(model)), net.feed(time=4)
    with pytest.raises(RunError):
        runner.run(net.feed(time=3))
    assert_close(runner.run(feed), run_onnxruntime(model, feed))


def test_a_nan_at_a_seam_stays_out_of_the_result():
    """The root is of a positive number everywhere but beside the padding of a window or of the signal."""
    net = Net(x=(1, 4, "time"))
    ones = net.Add(net.Abs(net.ConvTranspose("x", net.normal(4, 8, 8), strides=[8])), 1.0)
    total = net.Conv(ones, np.full((8, 8, 3), 1 / 8), np.full(8, -2.9), pads=[1, 1])
    model = net.model(net.conv(net.Sqrt(total), 8, 1, 3, pads=[1, 1]))
    feed = {"x": net.feed(time=500)["x"] / 100}
    (result,), (expected,) = onnx_mx_import.load(model).run(feed), run_onnxruntime(model, feed)
    assert_close([result[..., 16:-16]], [expected[..., 16:-16]])


def test_a_batch_as_large_as_the_channels_is_not_taken_for_them():
    net = Net(x=(4, 4, "time"))
    x = net.Unsqueeze(net.conv(net.conv("x", 4, 4, 3), 4, 4, 3), [0])
    check_model(net.model(net.Slice(x, [1], [3], [1])), net.feed(time=200))


def test_scales_and_pads_leave_no_operators_of_their_own():
    bodies = [loop["subgraphs"][0]["nodes"] for loop in loops(onnx_mx_import.convert(vocoder()[1]))]
    assert not any(node["op"] == "_mul_scalar" for body in bodies for node in body)


def test_without_optimizing_the_layers_stay():
    found = operators(onnx_mx_import.convert(vocoder()[1], optimize=False))
    assert (found["Convolution"], found["Deconvolution"], found["_foreach"]) == (4, 2, 0)


def test_gradients_pass_through_the_windows():
    net, model = vocoder("reflect")
    gradients = []
    x = mx.nd.array(net.feed(batch=2, time=150)["x"])
    x.attach_grad()
    for optimize in True, False:
        block = onnx_mx_import.import_to_gluon(model, optimize=optimize)
        with mx.autograd.record():
            y = block(x)
        y.backward()
        gradients.append(x.grad.asnumpy())
    assert_close(gradients[:1], gradients[1:])


NEW_LENGTHS = """
import sys, numpy as np, onnx_mx_import
from onnx_mx_import.checkpoint import read_checkpoint
from tests.support import stock_runner
prefix = sys.argv[1]
runs = [onnx_mx_import.load(prefix).run, stock_runner(prefix, read_checkpoint(prefix).signature, "gluon")]
for time in 400, 101, 257, 333:
    for run in runs:
        run({"x": np.zeros((1 + time % 3, 8, time), np.float32)})
    print("ran", flush=True)
"""


def test_a_new_length_or_batch_sets_up_no_convolution(tmp_path):
    onnx_mx_import.convert(vocoder()[1]).save(tmp_path / "model")
    environment = os.environ | {"DNNL_VERBOSE": "2", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", NEW_LENGTHS, str(tmp_path / "model")]
    log = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=True).stdout
    first, later = log.split("ran", 1)
    assert "cache_miss,cpu,convolution" in first and "cache_miss,cpu,convolution" not in later


def test_bfloat16_is_well_typed_and_close(monkeypatch):
    """No test machine need have bfloat16: each such operator runs in float32 between MXNet's own roundings."""
    net, model = vocoder()
    feed = net.feed(batch=2, time=200)
    expected = run_onnxruntime(model, feed)
    checkpoint = onnx_mx_import.convert(model, precision="bfloat16")
    assert mx.sym.load_json(checkpoint.symbol_json).infer_type()[1] == [np.float32]

    monkeypatch.setattr("onnx_mx_import.runner.engine.loops.precision.has_bfloat16", lambda: False)
    assert_close(onnx_mx_import.load(checkpoint).run(feed), expected)

    monkeypatch.setattr("onnx_mx_import.runner.engine.loops.body.settle_casts", round_in_float32)
    error = onnx_mx_import.load(checkpoint).run(feed)[0] - expected[0]
    assert 30 < 20 * np.log10(np.linalg.norm(expected[0]) / np.linalg.norm(error)) < 70


@pytest.mark.skipif(not has_bfloat16(), reason="the processor has no bfloat16")
@pytest.mark.parametrize("way", ["load", "gluon", "module"])
@pytest.mark.parametrize("make", [lambda: vocoder(), lambda: vocoder("reflect"), lambda: wavenet()])
def test_bfloat16_on_a_processor_that_has_it(make, way, tmp_path):
    net, model = make()
    checkpoint = onnx_mx_import.convert(model, precision="bfloat16")
    checkpoint.save(tmp_path / "model")
    run = stock_runner(tmp_path / "model", checkpoint.signature, way) if way != "load" else None
    for time in 9, 700:
        feed = net.feed(batch=2, time=time, samples=4 * time)
        (expected,), (result,) = run_onnxruntime(model, feed), (run or onnx_mx_import.load(checkpoint).run)(feed)
        assert 30 < 20 * np.log10(np.linalg.norm(expected) / np.linalg.norm(result - expected)) < 70


def test_bfloat16_says_when_it_changes_nothing():
    net = Net(x=(2, 3))
    with pytest.warns(UserWarning, match="stays float32"):
        onnx_mx_import.convert(net.model(net.Relu("x")), precision="bfloat16")
