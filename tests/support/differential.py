"""Seeded comparisons of single nodes with onnxruntime."""

import os

import numpy as np

from tests.support.graphs import node_model
from tests.support.parity import check_model, run_onnxruntime

SCALE = int(os.environ.get("DIFFERENTIAL_SCALE", "1"))


def seeded(count):
    """Pairs of (seed, generator). DIFFERENTIAL_SCALE multiplies their number."""
    return ((seed, np.random.default_rng(seed)) for seed in range(count * SCALE))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_shape(rng, low_rank=0, high_rank=4, largest=5):
    return tuple(rng.integers(1, largest + 1, rng.integers(low_rank, high_rank + 1)).tolist())


def check_random_nodes(make, count):
    """`make(rng)` gives (op_type, inputs, keywords of `node_model` and `check_model`).

    Each node runs with fixed dims or dynamic ones, and every fourth also with all inputs constant. onnxruntime lacks
    some dtypes and forms, so a case that it refuses is passed over; most must run.
    """
    compared = 0
    for seed, rng in seeded(count):
        op_type, inputs, keywords = make(rng)
        checks = {name: keywords.pop(name) for name in ("tolerance", "dynamic_shapes") if name in keywords}
        model, feeds = node_model(op_type, inputs, **{"dynamic": bool(seed % 2)} | keywords)
        try:
            expected = run_onnxruntime(model, feeds)
        except Exception:
            continue
        compared += 1
        try:
            check_model(model, feeds, expected=[expected], **checks)
            if seed % 4 == 0:
                folded, _ = node_model(op_type, inputs, **keywords | {"constants": range(len(inputs))})
                check_model(folded, {}, expected=[expected], **checks)
        except Exception as error:
            shapes = [
                None if x is None else (np.asarray(x).dtype.name, np.shape(x) if np.size(x) > 8 else x) for x in inputs
            ]
            raise AssertionError(f"seed {seed}: {op_type} {shapes} {keywords}") from error
    assert compared >= count * SCALE / 2
