"""Random programs whose sizes are computed from dynamic dims, and may be 0 when the model runs."""

import numpy as np
import pytest
from onnx.helper import make_node

import onnx_mx_import
from tests.support import assert_close, check_model, make_model, random_array, run_onnxruntime
from tests.support.differential import pick, seeded


class Program:
    """Builds on matrices of shape (length, 3)."""

    def __init__(self, rng):
        self.rng, self.nodes, self.constants, self.tensors = rng, [], {}, ["x", "y"]

    def add(self, op_type, *inputs, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(make_node(op_type, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value):
        self.constants[f"c{len(self.constants)}"] = np.asarray(value)
        return f"c{len(self.constants) - 1}"

    def length(self, tensor=None):
        return self.add("Shape", tensor or pick(self.rng, *self.tensors), end=1)

    def number(self):
        rng, length = self.rng, self.length()
        form, k = rng.integers(7), [int(rng.integers(1, 5))]
        if form == 0:
            return self.constant([int(rng.integers(-4, 5))])
        if form == 1:
            return self.add(pick(rng, "Sub", "Min", "Max", "Add"), length, self.length())
        if form == 2:
            ratio = self.add(
                pick(rng, "Div", "Mul"), self.add("Cast", length, to=1), np.float32(pick(rng, 3, 1.5, 0.3))
            )
            return self.add("Cast", self.add(pick(rng, "Floor", "Ceil"), ratio), to=7)
        return self.add(pick(rng, "Add", "Sub", "Div", "Mod", "Min", "Mul"), length, k)

    def count(self):
        return self.add("Max", self.number(), [0])

    def step(self, with_data):
        rng, x = self.rng, pick(self.rng, *self.tensors[-2:])
        form = rng.integers(9 + with_data)
        if form < 2:
            return self.add("Slice", x, self.number(), pick(rng, self.number(), [2**62]), [0], [pick(rng, 1, 1, 2)])
        if form == 2:
            return self.add("Slice", x, self.number(), [-(2**62)], [0], [-1])
        if form == 3:
            return self.add("Pad", x, self.add("Concat", self.count(), [0], self.count(), [0], axis=0))
        if form == 4:
            return self.add("Concat", x, pick(rng, *self.tensors), axis=0)
        if form == 5:
            return self.add("Tile", x, self.add("Concat", self.add("Min", self.count(), [3]), [1], axis=0))
        if form == 6:
            total = self.add("ReduceSum", x, [0])
            return self.add("Expand", total, self.add("Concat", self.count(), [3], axis=0))
        if form == 7:
            steps = self.add("Range", np.int64(0), self.add("Squeeze", self.length(x), [0]), np.int64(1))
            return self.add("Add", x, self.add("Unsqueeze", self.add("Cast", steps, to=1), [1]))
        if form == 8:
            shape = self.add("Concat", self.length(x), [3], axis=0)
            return self.add("Reshape", self.add("Flatten", self.add("Transpose", x), axis=0), shape, allowzero=1)
        mask = self.add("Greater", self.add("Gather", x, np.int64(0), axis=1), np.float32(0.5))
        return self.add("GatherND", x, self.add("Transpose", self.add("NonZero", mask)))


def test_random_programs():
    for seed, rng in seeded(60):
        program = Program(rng)
        for _ in range(rng.integers(1, 5)):
            program.tensors.append(program.step(with_data=seed % 2))
        inputs = {"x": ("f", ["T", 3]), "y": ("f", ["U", 3])}
        model = make_model(program.nodes, inputs, program.tensors[-1:], program.constants)
        sizes = [(1, 1), (2, 9), (7, 3), (12, 12)]
        feeds = [{"x": random_array(rng, (t, 3)), "y": random_array(rng, (u, 3))} for t, u in sizes]
        is_exact = not any(np.float32(0.3) in value for value in program.constants.values() if value.dtype == "f")
        try:
            check_model(model, *feeds, dynamic_shapes=seed % 2 or not is_exact)
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error


def test_empty_inputs_run_through_load():
    rng = np.random.default_rng(0)
    nodes = [make_node("Concat", ["past", "x"], ["y"], axis=0), make_node("ReduceSum", ["past"], ["total"])]
    model = make_model(nodes, {"past": ("f", ["P", 3]), "x": ("f", ["T", 3])}, ["y", "total"])
    runner = onnx_mx_import.load(model)
    for past, length in (0, 2), (0, 2), (3, 1), (0, 0):
        feeds = {"past": random_array(rng, (past, 3)), "x": random_array(rng, (length, 3))}
        assert_close(runner.run(feeds), run_onnxruntime(model, feeds))


def test_the_shorter_of_two_long_lengths():
    nodes = [make_node("Shape", ["y"], ["stop"]), make_node("Slice", ["x", "start", "stop"], ["z"])]
    model = make_model(nodes, {"x": ("f", ["T"]), "y": ("f", ["U"])}, ["z"], {"start": [0]})
    sizes = (200_000, 177_777), (512, 513), (1024, 512), (3, 900)
    check_model(model, *({"x": np.arange(t, dtype="f"), "y": np.ones(u, "f")} for t, u in sizes))


def test_minus_one_beside_an_unrelated_dynamic_dim():
    nodes = [
        make_node("Shape", ["y"], ["rows"]),
        make_node("Concat", ["rows", "rest"], ["shape"], axis=0),
        make_node("Reshape", ["x", "shape"], ["z"]),
    ]
    model = make_model(nodes, {"x": ("f", ["T"]), "y": ("f", ["U"])}, ["z"], {"rest": [-1]})
    check_model(model, *({"x": np.arange(t, dtype="f"), "y": np.ones(u, "f")} for t, u in ((6, 2), (5, 5), (7, 1))))


def test_a_difference_of_long_lengths_over_a_large_divisor():
    nodes = [
        make_node("Shape", ["y"], ["start"]),
        make_node("Slice", ["x", "start", "stop", "axis", "step"], ["z"]),
    ]
    constants = {"stop": [2**62], "axis": [0], "step": [65536]}
    model = make_model(nodes, {"x": ("f", ["T"]), "y": ("f", ["U"])}, ["z"], constants)
    sizes = (900_000, 300_000), (65537, 1), (65538, 1), (5, 9)
    check_model(model, *({"x": np.arange(t, dtype="f"), "y": np.ones(u, "f")} for t, u in sizes))


@pytest.mark.parametrize("shift", [-1, -2, 7, -30])
def test_a_roll_stays_in_reach_of_module(shift):
    nodes = [
        make_node("Shape", ["x"], ["length"]),
        make_node("Mod", ["shift", "length"], ["cut"]),
        make_node("Slice", ["x", "cut", "length"], ["tail"]),
        make_node("Slice", ["x", "zero", "cut"], ["head"]),
        make_node("Concat", ["tail", "head"], ["y"], axis=0),
    ]
    model = make_model(nodes, {"x": ("f", ["T"])}, ["y"], {"shift": [shift], "zero": [0]})
    check_model(model, *({"x": np.arange(length, dtype="f")} for length in (1, 2, 3, 7, 11, 40)))
