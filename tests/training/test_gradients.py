import subprocess
import sys
from collections import ChainMap
from pathlib import Path

import mxnet as mx
import numpy as np
import onnx
import pytest
import torch
from onnx.helper import make_node

import onnx_mx_import
from tests.models import CASES, export
from tests.support import assert_close, check_model, make_model, node_model, random_array


def to_mxnet(feeds):
    return [mx.nd.array(array, dtype=array.dtype) for array in feeds.values()]


def torch_gradients(model, feeds):
    """Of a weighted sum of the first output; also those weights."""
    output = model(*map(torch.from_numpy, feeds.values()))
    output = output[0] if isinstance(output, tuple) else output
    weights = random_array(np.random.default_rng(0), output.shape)
    (output * torch.from_numpy(weights)).sum().backward()
    return {name: p.grad.numpy() for name, p in model.named_parameters() if p.grad is not None}, weights


def assert_same_gradients(ours, expected):
    peak = max(np.abs(gradient).max() for gradient in expected.values())
    for name, gradient in expected.items():
        # Some gradients are 0 but for rounding, such as that of a bias before a softmax.
        scale = max(np.abs(gradient).max(), 1e-2 * peak)
        np.testing.assert_allclose(ours[name].reshape(gradient.shape), gradient, 0, 1e-3 * scale, err_msg=name)


@pytest.mark.parametrize(
    "name", ["multiband_melgan", "hifigan_v3", "bigvgan", "cnn", "transformer", "wav2vec2", "duration_lstm"]
)
def test_gradients_match_pytorch(name, tmp_path):
    case = CASES[name]
    path, model, feeds = export(case, "torchscript-unfolded", tmp_path), case.build(), case.inputs(3, 12)
    check_model(path, feeds, case.inputs(1, 9), trainable=True, dynamic_shapes=name == "duration_lstm")
    for module in model.modules():
        module.train(isinstance(module, torch.nn.BatchNorm2d))
    expected, weights = torch_gradients(model, feeds)

    block = onnx_mx_import.import_to_gluon(path, trainable=True)
    with mx.autograd.record():
        output = block(*to_mxnet(feeds))
    output.backward(mx.nd.array(weights))
    trained = {name: p.grad().asnumpy() for name, p in block.collect_params().items() if p.grad_req != "null"}
    assert trained.keys() == expected.keys()
    assert_same_gradients(trained, expected)
    statistics = {name: value.numpy() for name, value in model.named_buffers() if name.endswith("running_mean")}
    assert_close([block.params[name].data().asnumpy() for name in statistics], list(statistics.values()))


@pytest.mark.parametrize("name", ["melgan", "transformer"])
def test_gradients_through_module(name, tmp_path):
    case = CASES[name]
    feeds = case.inputs(2, 12)
    expected, weights = torch_gradients(case.build(), feeds)
    symbol, *params = onnx_mx_import.import_model(export(case, "torchscript-unfolded", tmp_path), trainable=True)
    module = mx.mod.Module(symbol, data_names=list(feeds), label_names=None)
    module.bind([mx.io.DataDesc(name, array.shape, array.dtype) for name, array in feeds.items()])
    module.set_params(*params)
    module.forward(mx.io.DataBatch(to_mxnet(feeds)), is_train=True)
    module.backward([mx.nd.array(weights)])
    gradients = module._exec_group.execs[0].grad_dict
    assert_same_gradients({name: gradients[name].asnumpy() for name in expected}, expected)


def model_with_constants():
    rng = np.random.default_rng(0)
    table = onnx.numpy_helper.from_array(random_array(rng, (4,)))
    nodes = [
        make_node("Constant", [], ["table"], value=table),
        make_node("Gemm", ["x", "w", "bias"], ["h"], transB=1),
        make_node("Mul", ["h", "table"], ["scaled"]),
        make_node("Gather", ["scaled", "order"], ["y"], axis=1),
    ]
    constants = {"w": random_array(rng, (4, 4)), "bias": random_array(rng, 4), "order": [3, 1, 2, 0]}
    return make_model(nodes, {"x": ("f", ["n", 4])}, ["y"], constants), mx.nd.array(random_array(rng, (5, 4)))


def moved(before, after):
    return {name for name, array in before.items() if not np.array_equal(array, after[name].asnumpy())}


@pytest.mark.parametrize("way", ["default", "trainable", "stock"])
def test_a_gluon_step_moves_weights_and_never_constants(way, tmp_path):
    model, x = model_with_constants()
    block = onnx_mx_import.import_to_gluon(model, trainable=way != "default")
    if way == "stock":
        symbol_path, params_path = check_model(model, {"x": x.asnumpy()}, trainable=True).save(tmp_path / "model")
        block = mx.gluon.SymbolBlock.imports(str(symbol_path), ["x"], str(params_path))
    before = {name: p.data().asnumpy() for name, p in block.params.items()}
    trainer = mx.gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 0.1, "wd": 0.1})
    with mx.autograd.record():
        loss = block(x).square()
    loss.backward()
    trainer.step(5)
    assert len(before) > 2
    assert moved(before, {name: p.data() for name, p in block.params.items()}) == {"w", "bias"}


def test_a_module_step_moves_weights_and_never_constants():
    model, x = model_with_constants()
    symbol, arg_params, aux_params = onnx_mx_import.import_model(model, trainable=True)
    before = {name: array.asnumpy() for name, array in (arg_params | aux_params).items()}
    module = mx.mod.Module(mx.sym.make_loss(mx.sym.square(symbol)), data_names=["x"], label_names=None)
    module.bind([("x", x.shape)])
    module.set_params(arg_params, aux_params)
    module.init_optimizer(optimizer_params={"learning_rate": 0.1, "wd": 0.1})
    module.forward_backward(mx.io.DataBatch([x]))
    module.update()
    assert moved(before, dict(ChainMap(*module.get_params()))) == {"w", "bias"}


@pytest.mark.parametrize("name", ["hifigan_v3", "bert"])
def test_an_optimised_block_trains_too(name, tmp_path):
    case = CASES[name]
    block = onnx_mx_import.import_to_gluon(export(case, "torchscript", tmp_path))
    trainer = mx.gluon.Trainer(block.collect_params(), "adam", {"learning_rate": 1e-4})
    losses = []
    for _ in range(4):
        with mx.autograd.record():
            loss = (block(*to_mxnet(case.inputs(2, 40))) - 0.5).square().mean()
        loss.backward()
        trainer.step(1)
        losses.append(loss.asscalar())
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("trainable", [False, True])
def test_batch_norm_follows_train_mode_only_when_trainable(trainable):
    rng = np.random.default_rng(0)
    inputs = [random_array(rng, (8, 3, 5)) + 4, *(np.full(3, value, "f") for value in (1, 0, 0, 1))]
    model, feeds = node_model("BatchNormalization", inputs, constants=[1, 2, 3, 4])
    block = onnx_mx_import.import_to_gluon(model, trainable=trainable)
    with mx.autograd.record():
        assert round(float(block(*to_mxnet(feeds)).mean().asscalar())) == (0 if trainable else 4)


def test_the_fine_tuning_example(tmp_path):
    path = export(CASES["cnn"], "torchscript-unfolded", tmp_path)
    (features,) = (node.output[0] for node in onnx.load(path).graph.node if node.op_type == "Flatten")
    script = Path(__file__).parents[2] / "examples" / "fine_tune.py"
    command = [sys.executable, script, path, features, "-o", tmp_path / "tuned", "--side", "16"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True, timeout=300).stdout.splitlines()
    losses = [float(line.split()[-1]) for line in lines]
    assert np.mean(losses[-5:]) < np.mean(losses[:5]) / 2

    tuned = mx.gluon.SymbolBlock.imports(f"{tmp_path}/tuned-symbol.json", ["data"], f"{tmp_path}/tuned-0000.params")
    images = random_array(np.random.default_rng(1), (3, 3, 16, 16)) + np.eye(3)[:, :, None, None]
    assert tuned(mx.nd.array(images)).asnumpy().argmax(1).tolist() == [0, 1, 2]
