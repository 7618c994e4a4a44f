import numpy as np
import pytest

import onnx_mx_import
from tests.support import check_node, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape


def random_loss(rng):
    x = random_array(rng, random_shape(rng, 2, 5, 4))
    labels = rng.integers(0, x.shape[1], x.shape[:1] + x.shape[2:]).astype(pick(rng, "int32", "int64"))
    keywords = {"reduction": pick(rng, "none", "sum", "mean"), "opset": pick(rng, 13, 22)}
    if rng.random() < 0.5:
        keywords["ignore_index"] = ignored = pick(rng, 1, -100, 9)
        labels.flat[1::3] = ignored
    inputs = [x, labels, *pick(rng, [], [rng.random(x.shape[1], "float32") + 0.1])]
    return pick(
        rng,
        ("NegativeLogLikelihoodLoss", inputs, keywords),
        ("SoftmaxCrossEntropyLoss", inputs, keywords | {"outputs": 2}),
    )


def test_random_nodes():
    check_random_nodes(random_loss, 24)


def test_an_ignored_sample_may_be_infinite():
    check_node("NegativeLogLikelihoodLoss", [np.float32([[-np.inf, -1], [-2, -3]]), [7, 1]], ignore_index=7)


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_out_of_range_stops_the_run(label):
    model, feeds = node_model("SoftmaxCrossEntropyLoss", [np.zeros((1, 3), "float32"), [label]])
    with pytest.raises(onnx_mx_import.RunError, match="a label is out of range"):
        onnx_mx_import.load(model).run(feeds)
