import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from onnx_mx_import.loading import AttributeReference, load_model, read_function
from onnx_mx_import.loading.nesting import MAX_DEPTH
from op_translations.core.errors import InvalidModelError
from tests.support.bad_files import ADD, TWO, nested_ifs
from tests.support.text_models import parse, save, small_vocoder

BRANCHING = """g (float[2] x, bool c) => (float[2] y) {
    y = If (c) <
        then_branch = t () => (float[2] a) {
            a = If (c) <then_branch = tt () => (float[2] b) { b = Neg(late) }, else_branch = te () => (float[2] x) {}>
        },
        else_branch = e () => (float[2] d) { d = Abs(x) }>
    late = Relu(x)
}"""


def test_nodes_are_sorted_by_what_their_subgraphs_read():
    graph = load_model(parse(BRANCHING)).graph
    assert [node.op_type for node in graph.nodes] == ["Relu", "If"]
    assert set(graph.nodes[1].attributes["then_branch"].captured) == {"c", "late", "x"}
    assert graph.nodes[1].attributes["else_branch"].captured == ("x",)
    assert graph.captured == ()


@pytest.mark.parametrize(("name", "cause"), [("y", "cycle"), ("nothing", "'nothing' is undefined")])
def test_faults_inside_subgraphs(name, cause):
    with pytest.raises(InvalidModelError, match=cause):
        load_model(parse(BRANCHING.replace("Neg(late)", f"Neg({name})")))


def test_a_working_order_is_kept():
    model = parse("g (float[2] x) => (float[2] y) { a = Neg(x) b = Abs(x) unused = Exp(x) y = Sub(b, a) }")
    assert [node.name for node in load_model(model).graph.nodes] == [node.name for node in model.graph.node]


def test_a_long_chain_in_reverse_order():
    model = parse("g (float[2] v0) => (float[2] v100000) { }")
    for index in reversed(range(100_000)):
        model.graph.node.add(op_type="Neg", input=[f"v{index}"], output=[f"v{index + 1}"])
    assert [node.inputs[0] for node in load_model(model).graph.nodes] == [f"v{index}" for index in range(100_000)]


def test_nesting_up_to_the_limit(tmp_path):
    assert load_model(save(nested_ifs(MAX_DEPTH), tmp_path / "model.onnx")).graph.nodes[0].op_type == "If"


def test_declared_shapes():
    model = parse("g () => (float[2] x) { }")
    model.graph.input.extend(
        [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, [-1, "n", None, "?", 0, 3]),
            helper.make_tensor_value_info("scalar", TensorProto.INT64, []),
            helper.make_tensor_value_info("unranked", TensorProto.FLOAT, None),
            helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, [2]),
        ]
    )
    inputs = load_model(model).graph.inputs
    assert [info.shape for info in inputs] == [(None, "n", None, None, 0, 3), (), None, None]
    assert [info.kind for info in inputs] == ["tensor", "tensor", "tensor", "sequence"]


def test_opsets():
    model = small_vocoder()
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    loaded = load_model(model)
    assert (loaded.opsets, loaded.graph.nodes[0].domain) == ({"": 18, "local": 1}, "")
    model.ClearField("opset_import")
    model.ir_version = 2
    assert load_model(model).opsets == {"": 1}


@pytest.mark.parametrize("typed", [True, False])
def test_attributes_become_plain_data(typed):
    given = {"i": 0, "f": 0.5, "s": "é", "ints": [1, 2], "floats": [0.25], "strings": ["a"]}
    model = parse("g () => (float y) { }")
    model.graph.node.append(helper.make_node("Op", [], ["y"], t=numpy_helper.from_array(TWO), **given))
    for attribute in [] if typed else model.graph.node[0].attribute:
        attribute.ClearField("type")
    attributes = load_model(model).graph.nodes[0].attributes
    np.testing.assert_array_equal(attributes.pop("t"), TWO)
    assert attributes == given
    assert type(attributes["ints"]) is list


@pytest.mark.parametrize(
    ("indices", "valid"), [([1, 5], True), ([[0, 1], [1, 2]], True), ([1, 6], False), ([-1, 2], False), ([1], False)]
)
def test_sparse_initializers(indices, valid):
    model = parse(ADD)
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    )
    if valid:
        assert load_model(model).graph.initializers["w"].tolist() == [[0, 7, 0], [0, 0, 8]]
    else:
        with pytest.raises(InvalidModelError, match="'w' has invalid indices"):
            load_model(model)


def test_an_initializer_may_repeat_only_with_the_same_data():
    model = parse(ADD, w=TWO)
    model.graph.initializer.append(numpy_helper.from_array(TWO, "w"))
    assert list(load_model(model).graph.initializers) == ["w"]
    model.graph.initializer.append(numpy_helper.from_array(-TWO, "w"))
    with pytest.raises(InvalidModelError, match="defined twice"):
        load_model(model)


def test_the_exporter_tells_parameters_from_buffers():
    model = small_vocoder()
    for name, kind in (("w1", "PARAMETER"), ("w2", "BUFFER")):
        properties = model.graph.value_info.add(name=name).metadata_props
        properties.add(key="pkg.torch.export.graph_signature.InputSpec.kind", value=kind)
    assert load_model(model).graph.is_parameter == {"w1": True, "w2": False}


def test_functions_keep_their_references_defaults_and_overloads():
    function = """<domain: "local", overload: "{}", opset_import: ["": 16]>
        f <alpha: float = 0.5, other> (x) => (y) {{ y = Elu <alpha: float = @alpha> (x) }}"""
    text = "g (float[2] x) => (float[2] y) { y = local.f:b(x) }" + function.format("a") + function.format("b")
    model = load_model(parse(text))
    call = model.graph.nodes[0]
    called = model.functions[call.domain, call.op_type]
    assert (len(model.functions), called.opsets, called.defaults) == (2, {"": 16}, {"alpha": 0.5, "other": None})
    assert called.body.nodes[0].attributes == {"alpha": AttributeReference("alpha")}


def test_every_function_body_in_the_schemas_reads():
    bodies = [schema.function_body for schema in onnx.defs.get_all_schemas() if schema.has_function]
    assert all(read_function(body).body.nodes for body in bodies if body.node)
