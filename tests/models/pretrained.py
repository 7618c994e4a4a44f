"""Real ONNX files from the Hugging Face hub, and inputs for them. Tests that use these carry the download mark."""

from pathlib import Path

import numpy as np
import onnx

from .feeds import normal, row_lengths, tokens

PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PIPER_LATENT = 192


def piper():
    return _download(*PIPER)


def piper_config():
    return _download(PIPER[0], PIPER[1] + ".json")


def piper_decoder(folder):
    """Cut the HiFi-GAN decoder out of the voice, as "latent" -> "output", and save it in the folder."""
    model = onnx.load(piper())
    nodes = [node for node in model.graph.node if node.name.startswith("/dec/")]
    nodes[0].input[0], nodes[-1].output[0] = "latent", "output"
    used = {name for node in nodes for name in node.input}
    graph = onnx.helper.make_graph(
        nodes,
        "piper_decoder",
        [onnx.helper.make_tensor_value_info("latent", onnx.TensorProto.FLOAT, ["batch", PIPER_LATENT, "time"])],
        [onnx.helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, ["batch", 1, "samples"])],
        [tensor for tensor in model.graph.initializer if tensor.name in used],
    )
    path = Path(folder) / "piper_decoder.onnx"
    onnx.save(onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version), path)
    return path


def kokoro():
    return _download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")


def minilm(quantized=False):
    return _download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx" if quantized else "onnx/model.onnx")


def piper_inputs(batch=1, length=20, seed=0, noise=False):
    """Without noise the output is deterministic."""
    rng = np.random.default_rng(seed)
    return {
        "input": rng.integers(3, 60, (batch, length)),
        "input_lengths": row_lengths(rng, batch, length),
        "scales": np.array([0.667, 1, 0.8] if noise else [0, 1, 0], np.float32),
    }


def piper_decoder_inputs(batch=1, length=20, seed=0):
    return {"latent": normal(np.random.default_rng(seed), batch, PIPER_LATENT, length)}


def kokoro_inputs(length=20, seed=0):
    """The model takes batch 1 only. The style is random, so the output is far louder than speech."""
    rng = np.random.default_rng(seed)
    ids = rng.integers(43, 69, (1, length))
    ids[:, [0, -1]] = 0
    return {"input_ids": ids, "style": 0.1 * normal(rng, 1, 256), "speed": np.ones(1, np.float32)}


def minilm_inputs(batch=1, length=20, seed=0):
    inputs = tokens(np.random.default_rng(seed), batch, length, vocabulary=30522)
    return inputs | {"token_type_ids": np.zeros((batch, length), np.int64)}


def _download(repository, file):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))
