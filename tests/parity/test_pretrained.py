"""Real files, unchanged."""

import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnx_mx_import
from tests.models import pretrained
from tests.support import assert_close, check_model, run_onnxruntime

pytestmark = pytest.mark.download


def test_piper_decoder(tmp_path):
    feeds = (pretrained.piper_decoder_inputs(*size) for size in ((1, 1), (1, 57), (2, 130)))
    check_model(pretrained.piper_decoder(tmp_path), *feeds)


def test_piper_without_noise():
    feeds = (pretrained.piper_inputs(*size) for size in ((1, 1), (1, 3), (1, 41), (2, 13)))
    check_model(pretrained.piper(), *feeds, tolerance=1e-3, dynamic_shapes=True)


def test_piper_with_noise():
    feeds = pretrained.piper_inputs(1, 40, noise=True)
    runner = onnx_mx_import.load(pretrained.piper())
    first, second, reference = runner.run(feeds)[0], runner.run(feeds)[0], run_onnxruntime(pretrained.piper(), feeds)[0]
    assert np.isfinite(first).all() and not np.array_equal(first, second)
    assert 0.4 < first.std() / reference.std() < 2.5 and 0.5 < first.size / reference.size < 2


def test_minilm():
    check_model(pretrained.minilm(), *(pretrained.minilm_inputs(*size) for size in ((1, 1), (1, 100), (2, 13))))


def test_kokoro_in_stages():
    """The phase of its STFT is unstable even in onnxruntime, so each side of that is compared alone."""
    model = onnx.load(pretrained.kokoro())
    nodes = {node.name: node for node in model.graph.node}
    (stft,) = (node for node in nodes.values() if node.op_type == "STFT")
    pitch, features = nodes["/encoder/F0_proj/Conv"].output[0], nodes["/decoder/decoder/generator/LeakyRelu"].input[0]
    stages = [pitch, features, stft.input[0], stft.output[0]]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in stages)
    feeds = [pretrained.kokoro_inputs(length) for length in (3, 14)]
    references = [run_onnxruntime(model, inputs) for inputs in feeds]

    options = {"dynamic_shapes": True, "ways": ("load", "gluon")}
    check_model(model, *feeds, expected=[outputs[1:3] for outputs in references], outputs=stages[:2], **options)
    whole = onnx_mx_import.load(model, outputs=["waveform", stft.input[0]])
    for inputs, (waveform, _, _, source, _) in zip(feeds, references):
        ours = whole.run(inputs)
        assert ours[0].shape == waveform.shape and np.isfinite(ours[0]).all()
        assert_close(ours[1:], [source], 2e-2)  # a sine of a long running sum

    model.graph.node.remove(stft)
    del model.graph.output[1:]
    model.graph.input.append(onnx.helper.make_tensor_value_info(stft.output[0], 1, [1, "frames", 11, 2]))
    fed = [inputs | {stft.output[0]: outputs[-1]} for inputs, outputs in zip(feeds, references)]
    check_model(model, *fed, expected=[outputs[:1] for outputs in references], **options)


def test_the_speech_example(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "speak.py"
    subprocess.run([sys.executable, script, "A quick brown fox.", "-o", tmp_path / "fox.wav"], check=True, timeout=600)
    with wave.open(str(tmp_path / "fox.wav")) as audio:
        assert 0.7 < audio.getnframes() / audio.getframerate() < 3
        assert np.frombuffer(audio.readframes(audio.getnframes()), "<i2").std() > 500
