import numpy as np

from tests.support import check_model, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape


def test_random_nodes():
    def make(rng):
        size = pick(rng, 1, 2, 3, 6)
        return "Det", [random_array(rng, (*random_shape(rng, 0, 3, 3), size, size))], {"opset": pick(rng, 11, 22)}

    check_random_nodes(make, 12)


def test_singular_and_undefined_matrices():
    model, feeds = node_model("Det", [np.float32([[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[np.nan, 1], [1, 1]]])])
    check_model(model, feeds, expected=[[np.float32([0, 0, np.nan])]])
