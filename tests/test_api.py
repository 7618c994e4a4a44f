import ast
import io
import json
import subprocess
import sys
from pathlib import Path

import mxnet as mx
import numpy as np
import onnx
import pytest
from onnx.helper import make_function, make_node, make_opsetid

import onnx_mx_import
from onnx_mx_import import InvalidModelError, UnsupportedError, UsageError
from tests.support import assert_close, check_model, make_model, random_array, run_onnxruntime, stock_runner

ROOT = Path(__file__).parents[1]
VOCODER = ROOT / "examples" / "vocoder.onnx"
RNG = np.random.default_rng(0)


def small_cnn(shape=("n", 3, "h", "w")):
    nodes = [
        make_node("Conv", ["image", "conv.weight", "conv.bias"], ["0"], pads=[1, 1, 1, 1]),
        make_node("BatchNormalization", ["0", "gamma", "beta", "mean", "var"], ["normal/0"]),
        make_node("Relu", ["normal/0"], ["relu"]),
        make_node("ReduceMean", ["relu"], ["pooled"], axes=[2, 3], keepdims=0),
        make_node("Gemm", ["pooled", "fc.weight", "fc.bias"], ["logits"], transB=1),
    ]
    shapes = {"conv.weight": (8, 3, 3, 3), "fc.weight": (5, 8), "fc.bias": 5}
    shapes |= dict.fromkeys(("conv.bias", "gamma", "beta", "mean", "var"), 8)
    weights = {name: random_array(RNG, shape) for name, shape in shapes.items()}
    return make_model(nodes, {"image": ("f", shape)}, ["logits", "relu"], weights | {"var": weights["var"] ** 2}, 13)


@pytest.mark.parametrize("optimize", [True, False])
def test_import_model_keeps_names(optimize):
    model = small_cnn()
    symbol, arg_params, aux_params = onnx_mx_import.import_model(model, optimize=optimize)
    assert set(aux_params) == {"mean", "var"}
    for initializer in model.graph.initializer:
        np.testing.assert_array_equal(
            (arg_params | aux_params)[initializer.name].asnumpy(), onnx.numpy_helper.to_array(initializer)
        )
    assert set(symbol.list_inputs()) - set(arg_params) - set(aux_params) == {"image"}
    assert symbol.list_outputs() == ["logits_output", "relu_output"]

    image = random_array(RNG, (2, 3, 6, 5))
    for name in "0", "normal/0", "pooled":
        inner = symbol.get_internals()[f"{name}_output"]
        executor = inner.bind(mx.cpu(), arg_params | {"image": mx.nd.array(image)}, aux_states=aux_params)
        model.graph.output[0].name = name
        assert_close([executor.forward()[0].asnumpy()], run_onnxruntime(model, {"image": image})[:1])


def test_metadata():
    model = small_cnn()
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("logits", 1, ["n", 5]))
    model.graph.input.append(onnx.helper.make_tensor_value_info("gamma", 1, [8]))
    assert onnx_mx_import.get_model_metadata(io.BytesIO(model.SerializeToString())) == {
        "input_tensor_data": [("image", (0, 3, 0, 0), 1)],
        "output_tensor_data": [("logits", (0, 5)), ("relu", ())],
    }


def test_gluon_takes_inputs_in_onnx_order_and_dtypes():
    nodes = [make_node("Gather", ["table", "z"], ["row"]), make_node("Where", ["a", "row", "m"], ["y"])]
    inputs = {"z": ("int64", ["n"]), "m": ("float16", []), "a": ("bool", ["n", 1])}
    model = make_model(nodes, inputs, ["y"], {"table": random_array(RNG, (9, 4), "float16")})
    feeds = {"z": np.int64([3, -1]), "m": np.array(2, "float16"), "a": np.array([[True], [False]])}
    block = onnx_mx_import.import_to_gluon(model)
    output = block(*(mx.nd.array(np.atleast_1d(array), dtype=array.dtype) for array in feeds.values()))
    assert_close([output.asnumpy()], run_onnxruntime(model, feeds))
    assert check_model(model, feeds).arg_params["table"].dtype == "float16"


def test_converting_is_repeatable_and_needs_no_mxnet(tmp_path):
    script = (
        "import sys, onnx_mx_import as o; o.convert(sys.argv[1]).save(sys.argv[2]); assert 'mxnet' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, VOCODER, tmp_path / "a"], check=True, cwd=ROOT)
    onnx_mx_import.convert(small_cnn())
    for ours in onnx_mx_import.convert(VOCODER).save(tmp_path / "b"):
        assert ours.read_bytes() == (tmp_path / f"a{ours.name[1:]}").read_bytes()


def test_translations_never_import_the_upper_layer():
    for path in (ROOT / "op_translations").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "onnx_mx_import" not in ast.unparse(node), path


def test_every_unsupported_operator_is_listed_with_a_node():
    nodes = [
        make_node("Foo", ["x"], ["a"], "first", domain="my"),
        make_node("Bar", ["a"], ["y"], "second", domain="my"),
    ]
    model = make_model([make_node("Relu", ["x"], ["r"]), *nodes], {"x": ("f", [2])}, ["y"])
    with pytest.raises(UnsupportedError, match=r"(?s)Foo.*'first'.*Bar.*'second'.*Remedy"):
        onnx_mx_import.convert(model)
    assert onnx_mx_import.load(model, outputs=["r"]).run({"x": np.float32([-1, 2])})[0].tolist() == [0, 2]


def test_an_error_names_the_node_the_cause_and_a_remedy():
    model = make_model([make_node("Relu", ["x"], ["y"], "odd", slope=2.0)], {"x": ("f", ["n", 2])}, ["y"])
    with pytest.raises(InvalidModelError, match=r"(?s)'odd' \(Relu\), opset 21.*float32\[n, 2\].*'slope'.*Remedy"):
        onnx_mx_import.convert(model)


def test_input_shapes_pin_dims_and_supply_a_rank():
    model = make_model([make_node("Shape", ["x"], ["y"])], {"x": ("f", None)}, ["y"])
    with pytest.raises(UnsupportedError, match="--input-shape"):
        onnx_mx_import.convert(model)
    feeds = ({"x": np.ones((1, 80, length), "f")} for length in (3, 7))
    assert check_model(model, *feeds, input_shapes={"x": (1, 80, None)}).signature.inputs[0].shape[:2] == (1, 80)
    for shapes in {"image": (1, 4, 8, 8)}, {"image": (1, 3)}, {"picture": (1,)}, {"image": (-1, 3, 8, 8)}:
        with pytest.raises(UsageError):
            onnx_mx_import.convert(small_cnn(), input_shapes=shapes)


def test_cutting_at_an_unknown_tensor_suggests_a_name():
    with pytest.raises(UsageError, match="'pooled'"):
        onnx_mx_import.convert(small_cnn(), outputs=["pool"])


@pytest.mark.parametrize("way", ["gluon", "module"])
def test_stock_mxnet_refuses_a_shape_that_the_conversion_ruled_out(way, tmp_path):
    nodes = [make_node("Slice", ["x", "start", "end", "axis"], ["y"])]
    model = make_model(nodes, {"x": ("f", [1, 6])}, ["y"], {"start": [-2], "end": [99], "axis": [1]})
    checkpoint = onnx_mx_import.convert(model)
    checkpoint.save(tmp_path / "fixed")
    with pytest.raises(Exception, match="x_must_have_shape_1x6"):
        stock_runner(tmp_path / "fixed", checkpoint.signature, way)({"x": np.ones((1, 9), "f")})


def test_a_plain_cnn_exported_at_batch_one_takes_any_batch_in_stock_mxnet(tmp_path):
    model = small_cnn()
    checkpoint = onnx_mx_import.convert(model, input_shapes={"image": (1, 3, 6, 6)})
    checkpoint.save(tmp_path / "cnn")
    feeds = {"image": random_array(RNG, (4, 3, 6, 6))}
    assert_close(stock_runner(tmp_path / "cnn", checkpoint.signature, "module")(feeds), run_onnxruntime(model, feeds))


def test_dims_that_only_share_a_name_may_differ():
    nodes = [make_node("Concat", ["a", "b"], ["y"], axis=0), make_node("Shape", ["y"], ["size"])]
    model = make_model(nodes, {"a": ("f", ["T"]), "b": ("f", ["T"])}, ["y", "size"])
    check_model(model, {"a": np.ones(2, "f"), "b": np.zeros(5, "f")})


def test_dims_that_share_a_name_and_meet_are_checked():
    nodes = [make_node("Add", ["a", "b"], ["y"]), make_node("Shape", ["y"], ["size"])]
    model = make_model(nodes, {"a": ("f", ["T"]), "b": ("f", ["T"])}, ["size"])
    feeds = {"a": np.ones(1, "f"), "b": np.ones(5, "f")}
    assert_close(onnx_mx_import.load(model).run(feeds), run_onnxruntime(model, feeds))
    with pytest.raises(onnx_mx_import.RunError, match="must_have_shape"):
        onnx_mx_import.load(onnx_mx_import.convert(model)).run(feeds)


@pytest.mark.parametrize("name", ["ctx", "a$b", "a\0b", '\x07é"\n', "relu_1", "constant_1", "x_output", "arg:w"])
def test_any_tensor_name(name):
    nodes = [make_node("Mul", [name, f"{name}."], ["t"]), make_node("Softplus", ["t"], [f"{name}:"])]
    model = make_model(nodes, {name: ("f", ["n", 2])}, [f"{name}:"], {f"{name}.": np.float32([2, 3])})
    check_model(model, {name: random_array(RNG, (3, 2))})


def test_outputs_that_are_inputs_constants_or_repeated():
    inputs = {"x": ("f", ["n"]), "unused": ("int64", ["m"])}
    model = make_model(
        [make_node("Identity", ["x"], ["y"])], inputs, ["x", "y", "c", "y"], {"c": np.int64([2**60 + 1])}
    )
    feeds = {"x": np.float32([1, 2]), "unused": np.int64([1])}
    check_model(model, feeds, expected=[[feeds["x"], feeds["x"], np.int64([2**60 + 1]), feeds["x"]]])


def test_weight_norm_folds_at_any_size():
    nodes = [
        make_node("ReduceL2", ["v"], ["norm"], axes=[1, 2]),
        make_node("Div", ["v", "norm"], ["unit"]),
        make_node("Mul", ["unit", "g"], ["w"]),
        make_node("Conv", ["x", "w"], ["y"]),
    ]
    weights = {"v": random_array(RNG, (1024, 1024, 3)), "g": random_array(RNG, (1024, 1, 1))}
    model = make_model(nodes, {"x": ("f", [1, 1024, "T"])}, ["y"], weights, 13)
    checkpoint = check_model(model, {"x": random_array(RNG, (1, 1024, 5))}, optimize=False)
    assert [array.size for array in checkpoint.arg_params.values()] == [weights["v"].size]
    assert not {"sqrt", "sum"} & {node["op"] for node in json.loads(checkpoint.symbol_json)["nodes"]}


def test_local_functions_with_attributes():
    leaky = make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT))
    function = make_function("my", "Leaky", ["a"], ["b"], [leaky], [make_opsetid("", 21)], ["slope"])
    nodes = [make_node("Leaky", ["x"], ["h"], domain="my", slope=0.5), make_node("Leaky", ["h"], ["y"], domain="my")]
    check_model(make_model(nodes, {"x": ("f", ["n"])}, ["y"], functions=[function]), {"x": np.float32([-4, 2])})


def test_one_variable_in_several_slots_of_batch_norm():
    nodes = [
        make_node("Conv", ["x", "w", "zero"], ["h"]),
        make_node("BatchNormalization", ["h", "one", "zero", "zero", "one"], ["y"]),
    ]
    weights = {"w": random_array(RNG, (8, 8, 1, 1)), "zero": np.full(8, 0.1, "f"), "one": np.full(8, 2, "f")}
    model = make_model(nodes, {"x": ("f", ["n", 8, 3, 3])}, ["y"], weights)
    for trainable in False, True:
        check_model(model, {"x": random_array(RNG, (2, 8, 3, 3))}, trainable=trainable)


def test_a_weight_that_layers_share_is_stored_once():
    nodes = [make_node("MatMul", [f"h{layer}", "w"], [f"h{layer + 1}"]) for layer in range(3)]
    model = make_model(nodes, {"h0": ("f", ["n", 8])}, ["h3"], {"w": random_array(RNG, (8, 8))})
    assert list(check_model(model, {"h0": random_array(RNG, (2, 8))}).arg_params) == ["w_1"]


def test_a_small_file_that_folds_to_many_large_constants_is_refused():
    nodes = []
    for step in range(2000):
        nodes.append(make_node("Slice", ["table", f"start{step}", "end"], [f"c{step}"]))
        nodes.append(make_node("Concat", [f"h{step}", f"c{step}"], [f"h{step + 1}"], axis=0))
    constants = {f"start{step}": [step] for step in range(2000)} | {"table": np.ones(2**20, "f"), "end": [2**20]}
    with pytest.raises(UnsupportedError, match="1 GiB more"):
        onnx_mx_import.convert(make_model(nodes, {"h0": ("f", ["n"])}, ["h2000"], constants))
