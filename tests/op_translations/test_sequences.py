import numpy as np
import pytest

import onnx_mx_import
from op_translations.core.errors import InvalidModelError, UnsupportedError
from tests.support import check_model
from tests.support.differential import pick, seeded
from tests.support.scripts import assert_stops, floats, script

LENGTH = "shape = Shape(x) n = Gather(shape, zero)"
JOIN = "y = ConcatFromSequence<axis=0>(s)"
# Each makes the sequence {s} from x, of shape [T, 3], and from `sizes`, which add up to T.
SOURCES = (
    "{s} = SequenceConstruct(x, x)",
    "{s} = SplitToSequence(x)",
    "{s} = SplitToSequence(x, two)",
    "{s} = SplitToSequence(x, sizes)",
)
# Each makes {new} from {s}. `k` is 0 or -1.
EDITS = (
    "{new} = SequenceInsert({s}, x)",
    "{new} = SequenceInsert({s}, x, k)",
    "{new} = SequenceInsert({s}, x, zero)",
    "{new}1 = SequenceInsert({s}, x, one) {new} = SequenceErase({new}1, k)",
    "{new}1 = SequenceInsert({s}, x, zero) {new} = SequenceErase({new}1)",
    "{new} = SequenceMap<body = {new}b (float[?, 3] {new}i) => (float[?, 3] {new}o) {{ {new}o = Tanh({new}i) }}>({s})",
)
READS = JOIN, "y = SequenceAt(s, k)", "y = SequenceAt(s, minus_one)", "y = SequenceLength(s)"


def feeds(*all_sizes):
    return [
        {"x": floats(sum(sizes), 3), "sizes": np.array(sizes), "k": np.array(-(index % 2))}
        for index, sizes in enumerate(all_sizes or ([1], [2, 0, 3], [0, 4], [1, 2, 0]))
    ]


def model_of(text, **constants):
    return script("float[T, 3] x, int64[N] sizes, int64 k", "y", text, **constants)


def appending(step, after=JOIN, before="first = SequenceEmpty()"):
    body = f"b (int64 i, bool go, seq(float[?, ?]) old) => (more, new) {{ more = Identity(go) {step} }}"
    return model_of(f"{LENGTH} {before} s = Loop<body = {body}>(n, yes, first) {after}")


def test_random_programs():
    for _, rng in seeded(24):
        names = [f"s{index}_" for index in range(rng.integers(3))] + ["s"]
        lines = [pick(rng, *SOURCES).format(s=names[0])]
        lines += [pick(rng, *EDITS).format(s=old, new=new) for old, new in zip(names, names[1:])]
        check_model(model_of(" ".join([*lines, pick(rng, *READS)])), *feeds(), dynamic_shapes=True)


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("split_axis", [0, -1])
@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (-1, 0), (1, 1), (-1, 1)])
def test_equal_parts_stay_in_module(keepdims, split_axis, axis, new_axis):
    split = f"s = SplitToSequence<axis={split_axis}, keepdims={keepdims}>(x)"
    check_model(model_of(f"{split} y = ConcatFromSequence<axis={axis}, new_axis={new_axis}>(s)"), *feeds()[:2])


def test_a_chunk_at_a_constant_position_stays_in_module():
    check_model(model_of("s = SplitToSequence(x, two) y = SequenceAt(s, one)"), *feeds([3], [4], [7]))


def test_a_known_list_may_mix_ranks():
    check_model(model_of("s = SequenceConstruct(x, half) t = SequenceErase(s) y = SequenceAt(t, zero)"), *feeds()[:1])
    with pytest.raises(UnsupportedError, match="mixes ranks"):
        onnx_mx_import.convert(model_of("s = SequenceConstruct(x, half) y = SequenceAt(s, k)"))


def test_a_list_that_a_loop_appends_to_stays_in_module():
    step = """j = Unsqueeze(i, at0) row = Gather(x, j) u = Neg(row)
        mid = SequenceInsert(old, row) new = SequenceInsert(mid, u)"""
    check_model(appending(step), *feeds())


def test_a_loop_reads_its_own_list():
    step = "last = SequenceAt(old, minus_one) u = Sin(last) new = SequenceInsert(old, u)"
    check_model(appending(step, before="first = SequenceConstruct(x)"), *feeds(), dynamic_shapes=True)


def test_a_loop_appends_only_sometimes():
    branches = (
        "then_branch = t () => (p) { p = SequenceInsert(old, x) }, else_branch = e () => (q) { q = Identity(old) }"
    )
    step = f"c = Greater(i, one) new = If<{branches}>(c)"
    check_model(appending(step, "y = SequenceLength(s)"), *feeds(), dynamic_shapes=True)
    check_model(appending(step), *feeds()[1:], dynamic_shapes=True)


@pytest.mark.parametrize("length", ["T", 4, 40])
def test_repeat_interleave_as_torchscript_writes_it(length):
    step = """count = SequenceAt(counts, i) value = SequenceAt(values, i) spread = Expand(value, count)
        new = SequenceInsert(old, spread) more = Identity(go)"""
    text = f"""{LENGTH} ones = ConstantOfShape<value = int64[1] {{1}}>(shape) first = SequenceEmpty()
        counts = SplitToSequence(sizes, ones) values = SplitToSequence(x, ones)
        s = Loop<body = b (int64 i, bool go, seq(float[?]) old) => (more, new) {{ {step} }}>(n, yes, first) {JOIN}"""
    size = 5 if length == "T" else length
    counts = np.arange(size) % 3, np.zeros(size, int), np.arange(size)[::-1].copy()
    model = script(f"float[{length}] x, int64[{length}] sizes", "y", text)
    check_model(model, *({"x": floats(size), "sizes": sizes} for sizes in counts), dynamic_shapes=True)


def test_bad_positions_and_sizes_are_errors():
    (inputs,) = feeds([1, 2])
    at = model_of("s = SplitToSequence(x, sizes) y = SequenceAt(s, k)")
    assert_stops(at, inputs | {"k": np.array(2)}, "position is out of range")
    assert_stops(at, inputs | {"sizes": np.array([1, 1])}, "do not add up")
    assert_stops(at, inputs | {"sizes": np.array([-(10**12), 10**12 + 3])}, "negative")
    assert_stops(model_of("s = SplitToSequence(x, sizes) y = ConcatFromSequence<axis=1>(s)"), inputs, "differ in shape")
    with pytest.raises(InvalidModelError, match="out of range"):
        onnx_mx_import.convert(model_of("s = SequenceConstruct(x) y = SequenceAt(s, one)"))


def test_optionals():
    check_model(model_of("o = Optional(x) y = OptionalGetElement(o)"), *feeds()[:1])
    check_model(model_of("o = Optional<type = float[2]>() y = OptionalHasElement(o)"), *feeds()[:1])
    with pytest.raises(InvalidModelError, match="optional is empty"):
        onnx_mx_import.convert(model_of("o = Optional<type = float[2]>() y = OptionalGetElement(o)"))
