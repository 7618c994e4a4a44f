"""Models with bodies, which are easier to read in ONNX's text form."""

import numpy as np
import pytest

import onnx_mx_import
from op_translations.core.errors import RunError
from tests.support.graphs import random_array
from tests.support.text_models import parse

# Constants that every script may use.
_CONSTANTS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "minus_one": -1,
    "at0": [0],
    "at1": [1],
    "yes": True,
    "half": np.float32(0.5),
}


def script(inputs, outputs, body, opset=21, **constants):
    used = {name: value for name, value in (_CONSTANTS | constants).items() if name in body}
    return parse(f"test ({inputs}) => ({outputs}) {{ {body} }}", opset, **used)


def floats(*shape, seed=0):
    return random_array(np.random.default_rng([seed, *shape]), shape)


def assert_stops(model, feeds, reason):
    """The checkpoint itself refuses these inputs, and says why."""
    with pytest.raises(RunError, match=reason):
        onnx_mx_import.load(onnx_mx_import.convert(model)).run(feeds)
