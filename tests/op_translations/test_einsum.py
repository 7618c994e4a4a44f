import numpy as np
import pytest

import onnx_mx_import
from tests.support import check_model, check_node, node_model, random_array
from tests.support.differential import pick, random_shape, seeded


def random_equation(rng):
    sizes, batch = dict(zip("abcdE", rng.integers(1, 5, 5).tolist())), random_shape(rng, 0, 2, 3)
    dtype, dots = pick(rng, "float32", "float64", "int64"), "..." * bool(batch)
    terms = ["".join(rng.choice(list(sizes), rng.integers(5))) for _ in range(rng.integers(1, 4))]
    inputs = [random_array(rng, [*(pick(rng, 1, n, n) for n in batch), *map(sizes.get, t)], dtype) for t in terms]
    labels = rng.permutation(sorted(set("".join(terms))))
    output = pick(rng, "", f" -> {''.join(labels[:1])}{dots}{''.join(labels[1 : rng.integers(5)])}")
    return ",".join(dots + term for term in terms) + output, inputs


def test_random_equations():
    """Against NumPy, as onnxruntime refuses some valid forms."""
    for seed, rng in seeded(40):
        equation, inputs = random_equation(rng)
        constants = pick(rng, [], [], [1], [0, 1, 2])
        model, feeds = node_model("Einsum", inputs, equation=equation, dynamic=bool(seed % 2), constants=constants)
        check_model(model, feeds, expected=[[np.einsum(equation, *inputs)]])


@pytest.mark.parametrize("equation", ["bhqd,bhkd->bhqk", "bhqd,bhkd", "...qd,...kd->...kq", "abcd,abcd->"])
def test_common_equations(equation):
    rng = np.random.default_rng(0)
    check_node("Einsum", [random_array(rng, (2, 3, 4, 5)) for _ in range(2)], equation=equation, dynamic=True)


def test_an_empty_sum_is_zero():
    check_node("Einsum", [np.zeros((2, 0), "float32"), np.zeros((0, 3), "float32")], equation="ij,jk")


@pytest.mark.parametrize("equation", ["i", "ij,j", "ij->k", "ij->ii", "i1", "......"])
def test_bad_equations(equation):
    model, _ = node_model("Einsum", [np.zeros((2, 2), "float32")], equation=equation)
    with pytest.raises(onnx_mx_import.InvalidModelError, match="equation"):
        onnx_mx_import.convert(model)
