"""ONNX's own test cases, as models with feeds and expected outputs."""

import functools
import json
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from op_translations.core.dtypes import MXNET_TYPE_CODES, to_onnx

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
STORED_TYPES = set(map(to_onnx, MXNET_TYPE_CODES))
SMALLEST_ATOL = 1e-6
# Words of the error message, and the counted cases that must get it.
REFUSALS = json.loads((Path(__file__).parent / "refusals.json").read_text())

# The inputs, by their names in the schema, that say how to compute and not with what. They become constants.
STRUCTURAL_EVERYWHERE = {"axes", "axis", "pads", "shape", "split", "output_shape"}
STRUCTURAL = {
    **dict.fromkeys(("AffineGrid", "BlackmanWindow", "HammingWindow", "HannWindow"), {"size"}),
    "Col2Im": {"image_shape", "block_shape"},
    "ConstantOfShape": {"input"},
    "DFT": {"dft_length"},
    "MelWeightMatrix": {"num_mel_bins", "dft_length", "sample_rate", "lower_edge_hertz", "upper_edge_hertz"},
    "OneHot": {"depth"},
    "Resize": {"roi", "scales", "sizes"},
    "STFT": {"frame_step", "frame_length"},
    "Slice": {"starts", "ends", "steps"},
    "Tile": {"repeats"},
    "TopK": {"K"},
    "Upsample": {"scales"},
}


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict
    expected: list
    rtol: float = 1e-3
    atol: float = SMALLEST_ATOL

    @property
    def is_random(self):
        return self.name.startswith(("test_bernoulli", "test_training_dropout"))

    @property
    def is_counted(self):
        """In the standard domain, deterministic, and with inputs and outputs that are tensors of MXNet's dtypes."""
        graph = self.model.graph
        return (
            not self.is_random
            and all(node.domain in ("", "ai.onnx") for node in graph.node)
            and all(info.type.tensor_type.elem_type in STORED_TYPES for info in (*graph.input, *graph.output))
        )

    def with_constants(self, names):
        model = _copy(self.model)
        names = {name for name in names if isinstance(self.feeds.get(name), np.ndarray)}
        model.graph.initializer.extend(numpy_helper.from_array(self.feeds[name], name) for name in sorted(names))
        return replace(self, model=model, feeds={name: x for name, x in self.feeds.items() if name not in names})

    def with_dynamic_dims(self, pinned=()):
        """Each axis of each fed input gets a name of its own. A checkpoint takes no empty input, so those stay."""
        model = _copy(self.model)
        for info in model.graph.input:
            if info.name in self.feeds and self.feeds[info.name].size:
                for axis, dim in enumerate(info.type.tensor_type.shape.dim):
                    if (name := f"dim_{info.name}_{axis}") not in pinned:
                        dim.dim_param = name
        return replace(self, model=model)


@functools.cache
def node_cases():
    """By name, with every input fed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases(None)
    cases = {}
    for case in collected:
        ((inputs, outputs),) = case.data_sets
        feeds = dict(zip((info.name for info in case.model.graph.input), map(_value, inputs)))
        expected = list(map(_value, outputs))
        cases[case.name] = Case(case.name, case.model, feeds, expected, case.rtol, max(case.atol, SMALLEST_ATOL))
    return cases


def counted_cases():
    return [with_structure_fixed(case) for case in node_cases().values() if case.is_counted]


def with_structure_fixed(case):
    """A case that spells out a function's body has the structural inputs of the case that calls the function."""
    model = node_cases()[case.name.partition("_expanded")[0]].model
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    names = set()
    for node in model.graph.node:
        parameters = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain).inputs
        structural = STRUCTURAL_EVERYWHERE | STRUCTURAL.get(node.op_type, set())
        names |= {name for name, parameter in zip(node.input, parameters) if parameter.name in structural}
    return case.with_constants(names)


def stored_cases():
    """The small models that come with onnx, most of them from PyTorch's first exporter."""
    for path in sorted(DATA.glob("*/*/model.onnx")):
        model = onnx.load(path)
        inputs, outputs = (
            [numpy_helper.to_array(onnx.load_tensor(file)) for file in sorted(path.parent.glob(f"*_0/{kind}_*.pb"))]
            for kind in ("input", "output")
        )
        yield Case(path.parent.name, model, dict(zip((info.name for info in _fed(model)), inputs)), outputs)


def light_case(name):
    """A classic network with constant weights, on the ramp that ONNX's runner feeds it."""
    model = onnx.load(DATA / "light" / f"light_{name}.onnx")
    (info,) = _fed(model)
    shape = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
    ramp = (np.arange(np.prod(shape)).reshape(shape) / np.prod(shape)).astype(np.float32)
    expected = numpy_helper.to_array(onnx.load_tensor(DATA / "light" / f"light_{name}_output_0.pb"))
    return Case(name, model, {info.name: ramp}, [expected])


def _fed(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [info for info in model.graph.input if info.name not in constants]


def _copy(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def _value(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value
