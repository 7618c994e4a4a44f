"""Small models written in ONNX's text syntax."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

REPOSITORY = Path(__file__).parents[2]
EXAMPLE_VOCODER = REPOSITORY / "examples" / "vocoder.onnx"


def parse(graph, opset=18, **initializers):
    """`graph` is the text of a graph, and of any functions of the domain `local` after it."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), k) for k, v in initializers.items())
    for index, node in enumerate(model.graph.node):
        node.name = f"node{index}"
    return model


def weights(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32) / 3


def small_vocoder(seed=0):
    return parse(
        """g (float[batch, 4, frames] mel) => (float[batch, 1, samples] audio) {
            hidden = Conv <pads = [1, 1]> (mel, w1, b1)
            gate = Sigmoid(hidden)
            wide = ConvTranspose <strides = [32]> (gate, w2)
            audio = Tanh(wide)
        }""",
        w1=weights(8, 4, 3, seed=seed),
        b1=weights(8, seed=seed),
        w2=weights(8, 1, 32, seed=seed),
    )


def rename(model, names):
    """Gives tensors of the main graph names that the text syntax cannot spell."""
    graph = model.graph
    for item in (*graph.input, *graph.output, *graph.initializer):
        item.name = names.get(item.name, item.name)
    for node in graph.node:
        for slots in (node.input, node.output):
            slots[:] = [names.get(name, name) for name in slots]
    return model


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def move_out(model, location):
    """Marks all initializers as lying in an external file, and returns that file's bytes."""
    data = b""
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, location, len(data), len(tensor.raw_data))
        data += tensor.raw_data
        tensor.ClearField("raw_data")
    return data
