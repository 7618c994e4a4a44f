import numpy as np
import pytest

import onnx_mx_import
from tests.support import node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape


def random_reversal(rng):
    x, time = random_array(rng, random_shape(rng, 2, 4), pick(rng, "float32", "int64", "bool")), pick(rng, 0, 1)
    lengths = rng.integers(0, x.shape[time] + 1, x.shape[1 - time])
    return "ReverseSequence", [x, lengths], {"time_axis": time, "batch_axis": 1 - time}


def random_cache_update(rng):
    cache = random_array(rng, random_shape(rng, 2, 4), pick(rng, "float32", "int64", "float16"))
    axis, mode = int(rng.integers(1, cache.ndim)), pick(rng, "linear", "circular")
    shape = list(cache.shape)
    shape[axis] = rng.integers(1, shape[axis] + 1)
    starts = rng.integers(0, cache.shape[axis] - shape[axis] + 1 if mode == "linear" else 20, shape[0])
    inputs = [cache, random_array(rng, shape, cache.dtype), pick(rng, None, starts, starts)]
    return "TensorScatter", inputs, {"axis": axis - pick(rng, 0, cache.ndim), "mode": mode, "opset": 24}


@pytest.mark.parametrize("make", [random_reversal, random_cache_update])
def test_random_nodes(make):
    check_random_nodes(make, 16)


@pytest.mark.parametrize("value", [-1, 4, 2**63 - 1])
@pytest.mark.parametrize(("op_type", "shapes"), [("ReverseSequence", [(3, 1)]), ("TensorScatter", [(1, 3, 2)] * 2)])
def test_a_position_out_of_range_stops_the_run(op_type, shapes, value):
    model, feeds = node_model(op_type, [*(np.zeros(shape, "float32") for shape in shapes), [value]], opset=24)
    with pytest.raises(onnx_mx_import.RunError, match="out of range|does not fit"):
        onnx_mx_import.load(model).run(feeds)
