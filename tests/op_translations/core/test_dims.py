import operator

from op_translations.core import dims
from tests.support.differential import pick, seeded

OPERATIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (dims.minimum, min),
    (dims.maximum, max),
]


def random_dim(rng, symbols, depth):
    """A dim, and the same formula on plain integers."""
    if depth == 0:
        index, number = int(rng.integers(len(symbols))), int(rng.integers(-6, 9))
        return pick(rng, *[(symbols[index].dim, lambda values: values[index])] * 2, (number, lambda values: number))
    (x, f), (y, g) = (random_dim(rng, symbols, rng.integers(depth)) for _ in range(2))
    if rng.random() < 0.1:
        return x // symbols[0].dim, lambda values: f(values) // values[0]
    if rng.random() < 0.4:
        operation, k = pick(rng, operator.floordiv, operator.mod, operator.mul), pick(rng, 2, 3, 4, 6, -2)
        return operation(x, k), lambda values: operation(f(values), k)
    symbolic, plain = pick(rng, *OPERATIONS, (operator.mul, operator.mul))
    return symbolic(x, y), lambda values: plain(f(values), g(values))


def test_algebra_and_proofs_agree_with_integers():
    for seed, rng in seeded(400):
        symbols = [dims.Symbol(label, axis=0) for label in "TU"]
        (x, f), (y, g) = (random_dim(rng, symbols, 4) for _ in range(2))
        low, high = dims.interval(x)
        proved = dims.at_least(x, y)
        for values in [(1, 1), *rng.integers(1, 14, (12, 2)).tolist()]:
            assert dims.substitute(x, dict(zip(symbols, values)).get) == f(values), (seed, x, values)
            assert low <= f(values) <= high, (seed, x, values)
            assert not proved or f(values) >= g(values), (seed, x, y, values)


def test_common_patterns_simplify():
    t = dims.Symbol("T", axis=0).dim
    assert t + -t % 4 == 4 * dims.ceil_divide(t, 4)
    assert ((t - 1) // 2 + 1 - 1) // 2 + 1 == (t + 3) // 4
    assert dims.minimum(t, 8 * dims.ceil_divide(t, 8)) == t
    assert dims.broadcast(dims.minimum(t, 512), t) == t
    assert (t * (t + 1)) // (t + 1) == t
