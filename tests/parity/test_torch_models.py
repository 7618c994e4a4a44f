"""Exports of our torch models, from saved checkpoints, against torch and onnxruntime."""

import mxnet as mx
import numpy as np
import pytest

import onnx_mx_import
from tests.models import CASES, export, huggingface, run_torch
from tests.support import assert_close, check_model, run_onnxruntime, stock_runner

# These need the transformers package, and no network.
HUGGING_FACE = {name for name, case in CASES.items() if getattr(case.model, "func", None) is huggingface.HuggingFace}
# The shortest lengths that each family takes, beyond the case's own three.
SHORT_LENGTHS = {"multiband": (6,), "melgan": (4,), "stacking_valid": (), "vocos": (2,), "wav2vec2": (), "cnn": ()}


def exports(*prefixes):
    return [
        pytest.param(case, exporter, id=f"{name}-{exporter}")
        for name, case in CASES.items()
        if name.startswith(prefixes)
        for exporter in case.exporters
        if not (name in HUGGING_FACE and exporter == "torchscript-unfolded")
    ]


def check_export(case, exporter, folder, more_feeds=(), **checks):
    path = export(case, exporter, folder)
    short = next((lengths for prefix, lengths in SHORT_LENGTHS.items() if case.name.startswith(prefix)), (1, 2))
    sizes = [*case.sizes, *((1, length) for length in short)]
    feeds = [*(case.inputs(*size, seed=seed) for seed, size in enumerate(sizes)), *more_feeds]
    checkpoint = check_model(path, *feeds, **checks)
    model, runner = case.build(), onnx_mx_import.load(checkpoint)
    for inputs in feeds:
        assert_close(runner.run(inputs), run_torch(model, inputs))
    return path, checkpoint


VOCODERS = "multiband", "melgan", "hifigan", "parallel", "wavenet_m", "bigvgan", "vocos"


@pytest.mark.parametrize(("case", "exporter"), exports(*VOCODERS))
def test_vocoder(case, exporter, tmp_path):
    path, _ = check_export(case, exporter, tmp_path)
    plain = check_model(path, case.inputs(2, 11), case.inputs(1, 7), optimize=False)
    assert not any("original" in name or name.endswith(("_g", "_v")) for name in plain.arg_params)  # weight-norm


def test_multiband_melgan_has_the_published_rate(tmp_path):
    path = export(CASES["multiband_melgan"], "torchscript", tmp_path)
    assert onnx_mx_import.load(path).run({"mel": np.zeros((1, 80, 80), "f")})[0].shape == (1, 1, 16000)


@pytest.mark.parametrize(("case", "exporter"), exports("stacking", "cnn", "transformer", *HUGGING_FACE))
def test_shapes_that_follow_from_the_inputs(case, exporter, tmp_path):
    check_export(case, exporter, tmp_path)


@pytest.mark.parametrize(("case", "exporter"), exports("duration"))
def test_duration_model(case, exporter, tmp_path):
    check_export(case, exporter, tmp_path, dynamic_shapes=exporter != "dynamo")


@pytest.mark.parametrize(("case", "exporter"), exports("fastspeech"))
def test_fastspeech(case, exporter, tmp_path):
    silent_row, silent = case.inputs(2, 9), case.inputs(2, 9)
    silent_row["duration_scale"][0] = silent["duration_scale"][:] = 0
    _, checkpoint = check_export(case, exporter, tmp_path, [silent_row], dynamic_shapes=True)
    assert checkpoint.signature.dynamic_cause
    # onnxruntime fails on this one.
    try:
        mel, _ = onnx_mx_import.load(checkpoint).run(silent)
    except onnx_mx_import.RunError as error:
        assert "empty" in str(error)
    else:
        assert mel.size == 0


@pytest.mark.parametrize(("case", "exporter"), exports("wavenet_step"))
def test_wavenet_generates_sample_by_sample(case, exporter, tmp_path):
    path, checkpoint = check_export(case, exporter, tmp_path)
    checkpoint.save(tmp_path / "step")

    def generate(step):
        feeds, audio = case.inputs(2), []
        feeds["state"][:] = 0
        for condition in np.random.default_rng(0).standard_normal((12, *feeds["condition"].shape), "f"):
            logits, feeds["state"] = step(feeds | {"condition": condition})
            channels = feeds["sample"].shape[1]
            one_hot = np.arange(channels)[:, None] == logits.argmax(1)[:, None]
            feeds["sample"] = np.float32(one_hot if channels > 1 else np.tanh(logits[:, 10:11]))
            audio.append(logits)
        return [np.concatenate(audio, -1)]

    stock = stock_runner(tmp_path / "step", checkpoint.signature, "gluon")
    assert_close(generate(stock), generate(lambda feeds: run_onnxruntime(path, feeds)))


def test_bind_refuses_shapes_that_depend_on_data(tmp_path):
    case = CASES["fastspeech_gather"]
    symbol, arg_params, aux_params = onnx_mx_import.import_model(export(case, "torchscript", tmp_path))
    inputs = {name: mx.nd.array(array, dtype=array.dtype) for name, array in case.inputs().items()}
    with pytest.raises(mx.MXNetError):
        symbol.bind(mx.cpu(), arg_params | inputs, aux_states=aux_params).forward()[0].asnumpy()
