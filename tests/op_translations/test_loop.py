import json

import numpy as np
import pytest

import onnx_mx_import
from op_translations.core.errors import UnsupportedError
from tests.support import check_model, check_node, random_array
from tests.support.differential import pick, seeded
from tests.support.scripts import assert_stops, floats, script

INPUTS = "float[T, 3] x, int64 k"
COUNTS = {
    "few": "n = Constant<value_int=3>()",
    "many": "n = Constant<value_int=11>()",
    "length": "shape = Shape(x) n = Gather(shape, zero)",
    "shorter": "shape = Shape(x) t = Gather(shape, zero) n = Sub(t, one)",
    "data": "n = Identity(k)",
}
GO_ON = "more = Identity(go)"
STOP_EARLY = "more = Less(i, k)"
# Each makes `new` from the state `s`, of shape [?, 3].
STEADY = (
    "new = Identity(s)",
    "f = Cast<to=1>(i) u = Add(s, f) new = Tanh(u)",
    "new = MatMul(s, w)",
    "new = Neg(x)",
    "c = Equal(i, one) new = If<then_branch = t () => (a) { a = Abs(s) }, else_branch = e () => (b) { b = Sin(s) }>(c)",
)
CHANGING = (
    "new = Concat<axis=0>(s, x)",
    "new = Slice(s, at1, far)",
    "new = ReduceSum(s, at0)",
    "u = Sin(s) m = ReduceMax<keepdims=0>(u, at1) keep = Greater(m, half) new = Compress<axis=0>(u, keep)",
)


def loop(count, step, condition=GO_ON, start="x", output="out = ReduceSum<keepdims=0>(new, at0)", **constants):
    body = f"b (int64 i, bool go, float[?, ?] s) => (more, new, float[3] out) {{ {step} {condition} {output} }}"
    text = f"{COUNTS.get(count, count)} y, z = Loop<body = {body}>(n, yes, {start})"
    return script(INPUTS, "y, z", text, **{"w": floats(3, 3) / 2, "far": [9999]} | constants)


def feeds(*pairs):
    return [{"x": floats(length, 3), "k": np.array(k)} for length, k in pairs or ((1, 2), (4, 0), (3, 5))]


def operators(checkpoint):
    return {node["op"] for node in json.loads(checkpoint.symbol_json)["nodes"]}


def test_random_loops():
    for _, rng in seeded(20):
        count, step = pick(rng, *COUNTS), pick(rng, *STEADY, *CHANGING)
        condition = pick(rng, GO_ON, GO_ON, STOP_EARLY)
        is_regular = count != "data" and step in STEADY and condition == GO_ON
        check_model(loop(count, step, condition), *feeds(), dynamic_shapes=not is_regular)


def test_a_count_from_shapes_uses_foreach():
    row = "j = Unsqueeze(i, at0) next = Add(j, one) row = Slice(x, j, next) new = Add(s, row)"
    assert "_foreach" in operators(check_model(loop("length", row), *feeds()))


def test_no_steps_trip_no_checks():
    check_model(loop("shorter", "j = Add(i, one) row = Gather(x, j) new = Add(s, row)"), *feeds())


@pytest.mark.parametrize("count", ["n = Constant<value_int=0>()", "n = Constant<value_int=-4>()"])
def test_a_constant_count_of_no_steps(count):
    check_model(loop(count, STEADY[1]), *feeds())


@pytest.mark.parametrize("count", ["length", "data"])
def test_a_failed_check_in_a_body_stops_the_run(count):
    model = loop(count, "j = Add(i, k) row = Gather(x, j) new = Add(s, row)")
    assert_stops(model, *feeds((3, 2)), "an index is out of range")


@pytest.mark.parametrize("k", [31, 32, 33, 64, 1500])
def test_outputs_of_any_length(k):
    check_model(loop("data", STEADY[1]), *feeds((2, k)), dynamic_shapes=True, ways=["gluon"])


def test_a_state_grows_from_nothing():
    model = loop("data", "new = Concat<axis=0>(s, x)", start="none", none=np.zeros((0, 3), "float32"))
    check_model(model, *feeds(), dynamic_shapes=True)


def test_a_growing_state_is_unrolled_to_stay_in_module():
    check_model(loop("many", CHANGING[0]), *feeds())


def nested(levels, count, step):
    for level in range(levels):
        body = f"b (int64 i{level}, bool go{level}, float[?, ?] s{level}) => (more{level}, new{level})"
        step = f"{body} {{ more{level} = Identity(go{level}) new{level} = {step.replace('STATE', f's{level}')} }}"
        step = f"Loop<body = {step}>(n, yes, STATE)"
    return script(INPUTS, "y", f"{COUNTS[count]} y = {step.replace('STATE', 'x')}")


def test_unrolling_is_bounded():
    assert check_model(nested(5, "few", "Sin(STATE)"), *feeds((2, 0))).symbol_json.count('"op":"sin"') <= 8


def test_the_work_on_nested_loops_is_bounded(monkeypatch):
    monkeypatch.setattr("onnx_mx_import.walker.nodes._MAX_BODY_WALKS", 200)
    with pytest.raises(UnsupportedError, match="too deeply nested"):
        onnx_mx_import.convert(nested(14, "few", "Concat<axis=0>(STATE, x)"))


def counting(limit, stride=1):
    """`while i < limit`, as torch.export writes it: with no trip count."""
    step = "i2 = Add(i, stride) f = Cast<to=1>(i) new = Add(s, f) more = Less(i2, n)"
    body = f"b (int64 unused, bool go, int64 i, float[?, ?] s) => (more, i2, new) {{ {step} }}"
    text = f'{COUNTS[limit]} first = Less(zero, n) last, y = Loop<body = {body}>("", first, zero, x)'
    return script(INPUTS, "last, y", text, stride=stride)


@pytest.mark.parametrize("limit", COUNTS)
@pytest.mark.parametrize("stride", [1, 2])
def test_a_counted_while_loop(limit, stride):
    check_model(counting(limit, stride), *feeds(), dynamic_shapes=limit == "data")


def test_outputs_whose_shape_depends_on_data():
    output = "m = Greater(x, half) found = NonZero(m) out = Cast<to=1>(found)"
    body = f"b (int64 i, bool go, float[?, ?] s) => (more, new, out) {{ {STEADY[1]} {GO_ON} {output} }}"
    model = script(INPUTS, "z", f"{COUNTS['length']} y, z = Loop<body = {body}>(n, yes, x)")
    check_model(model, *feeds(), {"x": np.zeros((2, 3), "float32"), "k": np.array(0)}, dynamic_shapes=True)


def test_outputs_that_differ_in_shape_stop_the_run():
    body = "b (int64 i, bool go) => (more, out) { more = Identity(go) out = Range(zero, i, one) }"
    assert_stops(script(INPUTS, "z", f"z = Loop<body = {body}>(k, yes)"), *feeds((1, 3)), "differ in shape")


def test_a_state_may_change_rank_only_if_unrolled():
    def model(count):
        body = "b (int64 i, bool go, s) => (more, new) { more = Identity(go) new = Unsqueeze(s, at0) }"
        return script(INPUTS, "y", f"{COUNTS[count]} y = Loop<body = {body}>(n, yes, x)")

    check_model(model("few"), *feeds((2, 0)), expected=[[floats(2, 3)[None, None, None]]])
    with pytest.raises(UnsupportedError, match="ranks must be fixed"):
        onnx_mx_import.convert(model("data"))


@pytest.mark.parametrize("count", ["length", "data"])
def test_convolution_and_batch_norm_in_and_around_a_body(count):
    step = "c = Conv<pads=[1,1,1,1]>(s, w) new = BatchNormalization(c, g, g, g, g)"
    body = f"b (int64 i, bool go, float[?,?,?,?] s) => (more, new, out) {{ {step} {GO_ON} out = Conv(s, w) }}"
    text = f"{COUNTS[count]} h = Conv(x, w) e, z = Loop<body = {body}>(n, yes, h) y = Conv(e, w)"
    model = script("float[T,16,6,6] x, int64 k", "y, z", text, w=floats(16, 16, 3, 3) / 12, g=abs(floats(16)) + 1)
    inputs = [{"x": floats(length, 16, 6, 6), "k": np.array(length)} for length in (1, 2, 3)]
    check_model(model, *inputs, dynamic_shapes=count == "data")


def scan_body():
    step = "u = Mul(p, q) new = Add(s, u) out = Neg(new)"
    return script("float[?, ?] s, float[?, ?] p, float[?, ?] q", "new, out, u", step).graph


def test_random_scans():
    for seed, rng in seeded(12):
        length, (first, second, *output_axes) = pick(rng, 1, 3, 10), rng.integers(-3, 3, 4).tolist()
        state = random_array(rng, (2, 3))
        sequences = [np.moveaxis(random_array(rng, (length, 2, 3)), 0, axis) for axis in (first, second)]
        check_node(
            "Scan",
            [state, *sequences],
            body=scan_body(),
            num_scan_inputs=2,
            scan_input_axes=[first, second],
            scan_output_axes=output_axes,
            scan_input_directions=rng.integers(0, 2, 2).tolist(),
            scan_output_directions=rng.integers(0, 2, 2).tolist(),
            dynamic={1: [first % 3], 2: [second % 3]} if seed % 2 else False,
            outputs=3,
            opset=pick(rng, 11, 16, 21),
        )


def test_random_scans_of_batches():
    for seed, rng in seeded(8):
        batch, length = pick(rng, 1, 2, 3), pick(rng, 1, 4, 10)
        lengths = pick(rng, None, rng.integers(1, length + 1, batch))
        inputs = [random_array(rng, (batch, *middle, 2, 3)) for middle in ((), (length,), (length,))]
        check_node(
            "Scan",
            [lengths, *inputs],
            body=scan_body(),
            num_scan_inputs=2,
            directions=rng.integers(0, 2, 2).tolist() if lengths is None else [0, 0],
            dynamic={0: [0], 1: [0], 2: [0, 1], 3: [0, 1]} if seed % 2 else False,
            outputs=3,
            opset=8,
        )


def test_scanned_inputs_must_be_equally_long():
    body = "b (float p, float q) => (u) { u = Mul(p, q) }"
    model = script("float[A] x, float[B] w", "y", f"y = Scan<num_scan_inputs=2, body = {body}>(x, w)")
    assert_stops(model, {"x": floats(3), "w": floats(2)}, "differ in length")


@pytest.mark.parametrize("declared", ["int64", "int64[1]"])
def test_the_step_number_has_the_rank_that_the_body_declares(declared):
    body = f"b ({declared} i, bool go) => (more, out) {{ more = Identity(go) out = Neg(i) }}"
    check_model(script(INPUTS, "z", f"n = Shape<end=1>(x) z = Loop<body = {body}>(n, yes)"), *feeds())
