"""Writes ONNX graphs a node at a time."""

import json
from collections import Counter

import numpy as np
from onnx import helper

from tests.support import make_model


class Net:
    def __init__(self, seed=0, **inputs):
        """`inputs` maps a name to a float32 input's shape."""
        self.rng = np.random.default_rng(seed)
        self.inputs, self.nodes, self.constants = inputs, [], {}

    def __getattr__(self, op_type):
        """net.Add(x, 1.5) adds a node and gives its output. Anything but a name becomes an initializer."""

        def add(*inputs, **attributes):
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            output = f"t{len(self.nodes)}"
            self.nodes.append(helper.make_node(op_type, names, [output], **attributes))
            return output

        return add

    def constant(self, value):
        name, array = f"c{len(self.constants)}", np.asarray(value)
        self.constants[name] = array.astype(np.float32) if array.dtype.kind == "f" else array
        return name

    def normal(self, *shape):
        """Scaled so that a layer with these weights keeps its input's magnitude."""
        return self.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))

    def conv(self, x, inputs, channels, *kernel, group=1, **attributes):
        weight = self.normal(channels, inputs // group, *kernel)
        return self.Conv(x, weight, self.normal(channels), group=group, **attributes)

    def pad(self, x, before, after, mode="constant"):
        return self.Pad(x, [0, 0, before, 0, 0, after], mode=mode)

    def model(self, *outputs):
        inputs = {name: ("float32", shape) for name, shape in self.inputs.items()}
        return make_model(self.nodes, inputs, outputs, self.constants)

    def feed(self, **sizes):
        return {
            name: self.rng.standard_normal([sizes.get(dim, dim) for dim in shape], np.float32)
            for name, shape in self.inputs.items()
        }


def operators(checkpoint):
    """How often each operator occurs outside the loops."""
    return Counter(node["op"] for node in json.loads(checkpoint.symbol_json)["nodes"])


def is_windowed(checkpoint):
    found = operators(checkpoint)
    return "__windowing__" in checkpoint.symbol_json and not found["Convolution"] and not found["Deconvolution"]
