"""Compares conversions with onnxruntime."""

import tempfile
import warnings
from pathlib import Path

import mxnet as mx
import numpy as np
import onnx
import onnxruntime

import onnx_mx_import
from tests.support.graphs import node_model

WAYS = ("load", "gluon", "module")


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def stock_runner(prefix, signature, way):
    """Runs saved files with MXNet's own loaders: "gluon" is SymbolBlock, and "module" is load_checkpoint and Module."""
    ports = [port for port in signature.inputs if port.variable]
    names = [port.variable for port in ports]
    if way == "gluon":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            block = mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", names, f"{prefix}-0000.params")
    else:
        symbol, arg_params, aux_params = mx.model.load_checkpoint(str(prefix), 0)

    def run(feeds):
        arrays = [mx.nd.array(np.atleast_1d(feeds[port.name]), dtype=port.dtype) for port in ports]
        try:
            if way == "gluon":
                outputs = block(*arrays)
            else:
                module = mx.mod.Module(symbol, data_names=names, label_names=None)
                shapes = [mx.io.DataDesc(name, x.shape, x.dtype, layout="") for name, x in zip(names, arrays)]
                module.bind(shapes, for_training=False)
                module.set_params(arg_params, aux_params)
                module.forward(mx.io.DataBatch(arrays), is_train=False)
                outputs = [parts[0] for parts in module.get_outputs(merge_multi_context=False)]
            results = [y.asnumpy() for y in (outputs if isinstance(outputs, list | tuple) else [outputs])]
        finally:
            mx.nd.waitall()
        return [y if port.shape else y.reshape(()) for port, y in zip(signature.outputs, results)]

    return run


def assert_close(actual, expected, tolerance=1e-4, context=""):
    """Equal shapes and dtypes; floats within `tolerance` of each output's peak, and everything else exact."""
    assert len(actual) == len(expected), context
    for got, want in zip(actual, expected):
        want = np.asarray(want)
        assert (got.shape, got.dtype) == (want.shape, want.dtype), context
        if want.dtype.kind == "f":
            peak = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * float(peak), err_msg=context)
        else:
            np.testing.assert_array_equal(got, want, err_msg=context)


def check_model(model, *feeds, ways=WAYS, tolerance=1e-4, dynamic_shapes=False, expected=None, **options):
    """Convert once, save, and compare each way of running the files with onnxruntime on each set of inputs.

    The checkpoint must stay in Module's reach, unless `dynamic_shapes` allows shapes that depend on data.
    `expected` replaces onnxruntime, with a list of outputs for each set of inputs.
    """
    expected = expected or [run_onnxruntime(model, inputs) for inputs in feeds]
    checkpoint = onnx_mx_import.convert(model, **options)
    signature = checkpoint.signature
    assert dynamic_shapes or not signature.dynamic_cause, signature.dynamic_cause
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder) / "model"
        checkpoint.save(prefix)
        for way in ways:
            if way != "load" and not any(port.variable for port in signature.inputs):
                continue
            if way == "module" and signature.dynamic_cause:
                continue
            run = onnx_mx_import.load(prefix).run if way == "load" else stock_runner(prefix, signature, way)
            for inputs, outputs in zip(feeds, expected):
                shapes = {name: np.shape(value) for name, value in inputs.items()}
                assert_close(run(inputs), outputs, tolerance, f"through {way}, on {shapes}")
    return checkpoint


def check_node(op_type, inputs, *, ways=WAYS, tolerance=1e-4, dynamic_shapes=False, **node):
    """`check_model` for the model that `node_model` makes."""
    model, feeds = node_model(op_type, inputs, **node)
    return check_model(model, feeds, ways=ways, tolerance=tolerance, dynamic_shapes=dynamic_shapes)
