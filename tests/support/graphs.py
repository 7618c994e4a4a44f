"""Builds small ONNX models."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def random_array(rng, shape, dtype="float32"):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    return np.asarray(rng.integers(-9 if dtype.kind == "i" else 0, 2 if dtype.kind == "b" else 10, shape), dtype)


def make_model(nodes, inputs, outputs, constants=None, opset=21, functions=()):
    """`inputs` maps a name to (dtype, shape), where a string is a dynamic dim. `outputs` holds names."""
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    domains = sorted({node.domain for node in nodes} - {""})
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions)


def node_model(op_type, inputs, *, constants=(), dynamic=False, opset=21, outputs=1, **attributes):
    """A model of one node, and its feeds.

    `inputs` holds arrays, with None for an omitted slot. The slots in `constants` become initializers. `dynamic` is
    True for all axes of all fed inputs, or maps a slot to its dynamic axes.
    """
    names = ["" if value is None else f"x{slot}" for slot, value in enumerate(inputs)]
    arrays = {slot: np.asarray(value) for slot, value in enumerate(inputs) if value is not None}
    feeds, declared = {}, {}
    for slot, array in arrays.items():
        if slot not in constants:
            axes = range(array.ndim) if dynamic is True else (dynamic or {}).get(slot, ())
            shape = [f"x{slot}_{axis}" if axis in axes else size for axis, size in enumerate(array.shape)]
            feeds[names[slot]], declared[names[slot]] = array, (array.dtype, shape)
    results = [f"y{slot}" for slot in range(outputs)]
    node = helper.make_node(op_type, names, results, name="tested", **attributes)
    initializers = {names[slot]: array for slot, array in arrays.items() if slot in constants}
    return make_model([node], declared, results, initializers, opset), feeds
