import re
import unittest
import warnings

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper

import onnx_mx_import
from onnx_mx_import import backend
from tests.conformance.cases import REFUSALS, node_cases
from tests.conformance.judging import assert_matches, refusals
from tests.support import make_model, node_model
from tests.support.differential import SCALE

X = np.arange(6, dtype="float32").reshape(2, 3)


def test_onnx_runs_its_own_suite():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        classes = onnx.backend.test.BackendTest(backend).test_cases
    wanted = re.compile(r"test_(reduce_sum|top_k_[ns]|slice|cumsum|reshape|Conv1d|operator_add|sign_model).*_cpu")
    tests = [kind(name) for kind in classes.values() for name in dir(kind) if wanted.fullmatch(name)]
    result = unittest.TestSuite(tests).run(unittest.TestResult())
    assert result.testsRun > 60
    assert (result.errors, result.failures, result.skipped) == ([], [], [])


def test_counted_cases_with_every_input_fed():
    def run(case):
        assert_matches(case, backend.run_model(case.model, list(case.feeds.values())))

    listed = {name for names in REFUSALS.values() for name in names}
    cases = [case for case in node_cases().values() if case.is_counted and case.name not in listed]
    # With its size fed, this body has an If whose branches differ in rank.
    assert refusals(run, cases[:: max(10 // SCALE, 1)]).keys() <= {"test_affine_grid_3d_align_corners_expanded"}


def test_only_inputs_that_must_be_constant_are_specialised():
    nodes = [helper.make_node("Sub", ["a", "b"], ["axes"]), helper.make_node("ReduceSum", ["x", "axes"], ["y"])]
    inputs = {"x": ("float32", ["n", 3]), "a": ("int64", [1]), "b": ("int64", [1])}
    prepared = backend.prepare(make_model(nodes, inputs, ["y"]))
    for x, axis in (X, 0), (X + 1, 0), (X, 1), (X[:1], 1):
        outputs = prepared.run([x, np.array([axis + 5]), np.array([5])])
        np.testing.assert_array_equal(outputs["y"], x.sum(axis, keepdims=True))
    assert prepared.specialized_inputs == {"a", "b"}


def test_a_constant_that_follows_from_a_shape_needs_no_values():
    nodes = [helper.make_node("Shape", ["x"], ["axes"], end=1), helper.make_node("Unsqueeze", ["x", "axes"], ["y"])]
    prepared = backend.prepare(make_model(nodes, {"x": ("float32", ["n", 3])}, ["y"]))
    assert [prepared.run(x)[0].shape for x in (X, X[:1])] == [(2, 3, 1), (1, 1, 3)]
    assert not prepared.specialized_inputs


def test_sizes_that_mxnet_can_take_stay_inputs():
    prepared = backend.prepare(node_model("Reshape", [X, [3, 2]])[0])
    assert [prepared.run({"x0": X, "x1": np.array(shape)}).y0.shape for shape in ([3, 2], [1, 6])] == [(3, 2), (1, 6)]
    assert not prepared.specialized_inputs


def test_run_node():
    node = helper.make_node("Softmax", ["x"], ["y"], axis=0)
    assert backend.run_node(node, [X])[0].sum() == pytest.approx(3)
    assert backend.run_node(node, [X], opset_version=11)[0].sum() == pytest.approx(1)
    (clipped,) = backend.run_node(helper.make_node("Clip", ["x", "", "high"], ["y"]), [X, np.float32(2)])
    np.testing.assert_array_equal(clipped, X.clip(max=2))


def test_misuse():
    model, _ = node_model("ReduceSum", [X, [0]])
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    with pytest.raises(onnx_mx_import.UsageError, match="device"):
        backend.prepare(model, "CUDA")
    for inputs, message in ([X], "1 values"), ({"x0": X}, "missing"), ([X.T, np.array([0])], "must have the shape"):
        with pytest.raises(onnx_mx_import.UsageError, match=message):
            backend.run_model(model, inputs)
