import numpy as np
import pytest

import onnx_mx_import
from op_translations.core.errors import UnsupportedError
from tests.support import check_model
from tests.support.differential import pick, seeded
from tests.support.scripts import assert_stops, floats, script

ON_DATA = "total = ReduceSum<keepdims=0>(x) c = Greater(total, half)"
ON_SHAPE = "n = Shape<end=1>(x) c = Greater(n, two)"
# Each makes {y} from x, of shape [T, 3].
BRANCHES = (
    "{y} = Identity(x)",
    "{y} = Tanh(x)",
    "{y} = Concat<axis=0>(x, x)",
    "{y} = ReduceMax(x, at0)",
    "{y} = Slice(x, at1, far)",
    "{y} = Slice(x, at0, at0)",
    "{y} = Constant<value = float[1, 2] {{1, 2}}>()",
    "{y} = Transpose(x)",
    "{y}1 = Greater(x, half) {y}2 = NonZero({y}1) {y} = Cast<to=1>({y}2)",
)


def choice(condition, first, second, after="y = Identity(r)", inputs="float[T, 3] x", **constants):
    branches = f"then_branch = t () => (a) {{ {first} }}, else_branch = e () => (b) {{ {second} }}"
    return script(inputs, "y", f"{condition} r = If<{branches}>(c) {after}", far=[99], **constants)


def both_ways(*lengths):
    return [{"x": abs(floats(length, 3)) * sign} for length in lengths for sign in (1, -1)]


def test_random_branches():
    for _, rng in seeded(20):
        first, second = pick(rng, *BRANCHES).format(y="a"), pick(rng, *BRANCHES).format(y="b")
        after = pick(rng, "y = Neg(r)", "y = Shape(r)", "y = ReduceSum(r, at0)", "y = Concat<axis=0>(r, r)")
        model = choice(pick(rng, ON_DATA, ON_SHAPE), first, second, after)
        check_model(model, *both_ways(1, 4, 2), dynamic_shapes=True)


def test_a_known_condition_leaves_one_branch():
    model = choice("n = Shape<end=1>(x) c = Greater(n, zero)", "a = Tanh(x)", "b = Cast<to=8>(x)")
    model.graph.node[2].attribute[1].g.node[0].attribute[0].i = 1
    assert "where" not in check_model(model, *both_ways(2)).symbol_json


@pytest.mark.parametrize("condition", [ON_DATA, ON_SHAPE])
def test_branches_of_one_shape_work_in_module(condition):
    check_model(choice(condition, "a = Sqrt(x)", "b = MatMul(x, w)", w=floats(3, 3)), *both_ways(1, 4)[::3])


def test_a_shape_that_shapes_choose_works_in_module():
    pad = "more = Sub(two, n) pads = Concat<axis=0>(at0, more) b = Pad(x, pads, half, at0)"
    check_model(choice(ON_SHAPE, "a = Concat<axis=0>(x, x)", pad), *both_ways(1, 2, 5))


def test_checks_of_the_other_branch_do_not_stop_the_run():
    scatter = "i = Unsqueeze(k, both) a = ScatterND(x, i, row)"
    inputs = "float[T, 3] x, int64 k, bool c"
    model = choice("", scatter, "b = Identity(x)", inputs=inputs, both=[0, 1], row=floats(1, 3))
    feeds = [{"x": floats(2, 3), "k": np.array(k), "c": np.array(c)} for k, c in ((1, True), (10**9, False))]
    check_model(model, *feeds)
    assert_stops(model, feeds[1] | {"c": np.array(True)}, "out of range")


def test_a_branch_that_fits_only_some_shapes_runs_only_for_those():
    model = choice(ON_SHAPE, "a = Gather(x, two)", "b = Gather(x, zero)")
    check_model(model, *both_ways(1, 3), dynamic_shapes=True)


@pytest.mark.parametrize("after", ["y = Neg(r)", "y = Shape(r)"])
def test_squeeze_of_a_dynamic_dim_takes_the_usual_branch_and_checks_it(after):
    model = choice("n = Shape<end=1>(x) c = Equal(n, one)", "a = Squeeze(x, at0)", "b = Identity(x)", after)
    check_model(model, *both_ways(2, 5))
    assert_stops(model, {"x": floats(1, 3)}, "then branch, which gives another rank")
    assert onnx_mx_import.load(model).run({"x": floats(1, 3)})[0].shape == ((3,) if "Neg" in after else (1,))


def test_a_branch_that_cannot_run_is_checked_for():
    model = choice(ON_DATA, "a = Tanh(x)", "b = Add(x, w)", w=floats(5))
    check_model(model, both_ways(2)[0], expected=[[np.tanh(both_ways(2)[0]["x"])]])
    assert_stops(model, both_ways(2)[1], "else branch, which does not convert")


def test_ranks_that_data_chooses_are_refused():
    with pytest.raises(UnsupportedError, match="rank 2 on one path"):
        onnx_mx_import.convert(choice(ON_DATA, "a = Tanh(x)", "b = Gather(x, zero)"))


def test_nested_branches_read_outer_values():
    inner = "then_branch = t2 () => (p) { p = Mul(x, total) }, else_branch = e2 () => (q) { q = Concat<axis=0>(x, u) }"
    first = f"u = Neg(x) n = Shape<end=1>(x) d = Greater(n, two) a = If<{inner}>(d)"
    check_model(choice(ON_DATA, first, "b = Abs(x)"), *both_ways(1, 4), dynamic_shapes=True)


@pytest.mark.parametrize("second", ["b = SequenceEmpty()", "b = SequenceConstruct(x)", "b = SplitToSequence(x)"])
def test_branches_give_sequences(second):
    after = "s = SequenceInsert(r, x) y = ConcatFromSequence<axis=0>(s)"
    model = choice(ON_DATA, "u = Neg(x) a = SequenceConstruct(u, x)", second, after)
    check_model(model, *both_ways(1, 3), dynamic_shapes=True)


def test_branches_give_optionals():
    nested = "then_branch = t2 () => (p) { p = OptionalGetElement(r) }, else_branch = e2 () => (q) { q = Abs(x) }"
    after = f"has = OptionalHasElement(r) y = If<{nested}>(has)"
    model = choice(ON_DATA, "u = Tanh(x) a = Optional(u)", "b = Optional<type = float[T, 3]>()", after)
    check_model(model, *both_ways(1, 3))
