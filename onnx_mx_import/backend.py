"""ONNX's standard backend interface. This module itself can be given to `onnx.backend.test.BackendTest`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from onnx_mx_import.api import load
from onnx_mx_import.checkpoint import Port
from onnx_mx_import.loading import Model, ModelSource, ValueInfo, load_model
from onnx_mx_import.runner import Runner
from onnx_mx_import.runner.feeds import check_feeds
from onnx_mx_import.walker.schemas import NEWEST_REVIEWED_OPSET
from op_translations.core import dtypes
from op_translations.core.errors import UsageError
from op_translations.core.registry import NeedsConstantError
from op_translations.core.traversal import nodes_behind

Inputs = Mapping[str, Any] | Sequence[Any] | np.ndarray  # by name, in the model's order, or the only one


class PreparedModel(base.BackendRep):
    """A converted model.

    Where a translation needs a constant that comes from the inputs, such as the axes of a reduction, converting waits
    for a run. It is done again whenever those inputs' values or any input's shape change.
    """

    def __init__(self, model: Model, **options: Any) -> None:
        self._model, self._options = model, options
        self._constants: set[str] = set()
        self._latest: tuple[object, Runner] | None = None
        self._runner: Runner | None = None
        with suppress(NeedsConstantError):
            self._runner = load(model, **options)

    @property
    def specialized_inputs(self) -> frozenset[str]:
        """The inputs whose values the runs so far had to make constant."""
        return frozenset(self._constants)

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name."""
        feeds = _by_name([info.name for info in self._model.graph.inputs], inputs)
        runner = self._runner or self._specialize(feeds)
        outputs = runner.run({name: value for name, value in feeds.items() if name not in self._constants})
        return base.namedtupledict("Outputs", [port.name for port in runner.signature.outputs])(*outputs)

    def _specialize(self, feeds: Mapping[str, Any]) -> Runner:
        graph = self._model.graph
        feeds = check_feeds([_port(info, feeds.get(info.name)) for info in graph.inputs], feeds)
        shapes = {name: array.shape for name, array in feeds.items()}
        while True:
            key = shapes, {name: feeds[name].tobytes() for name in self._constants}
            if self._latest and self._latest[0] == key:
                return self._latest[1]
            fed = [replace(info, shape=shapes[info.name]) for info in graph.inputs if info.name not in self._constants]
            constants = graph.initializers | {name: feeds[name].copy() for name in self._constants}
            model = replace(self._model, graph=replace(graph, inputs=fed, initializers=constants))
            try:
                self._latest = key, load(model, **self._options | {"input_shapes": None})
            except NeedsConstantError as error:
                if not (sources := _inputs_behind(error) & feeds.keys() - self._constants):
                    raise
                self._constants |= sources


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: ModelSource, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        """Takes the options of `convert`."""
        if not cls.supports_device(device):
            raise UsageError(f"The device must be 'CPU', not {device!r}.")
        # ONNX's runner passes a test's tolerances on to the backend.
        return PreparedModel(load_model(model), **{k: v for k, v in kwargs.items() if k not in ("rtol", "atol")})

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Inputs, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Run one node, by default in the newest opset; `opset_version=` names another."""
        names = list(filter(None, node.input))
        arrays = {name: np.asarray(value) for name, value in _by_name(names, inputs).items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_tensor_value_info(name, dtypes.to_onnx(x.dtype), x.shape) for name, x in arrays.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        newest = min(onnx.defs.onnx_opset_version(), NEWEST_REVIEWED_OPSET)
        opsets = {"": newest, node.domain: kwargs.pop("opset_version", 1 if node.domain else newest)}
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()])
        return cls.run_model(model, arrays, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0")


def _by_name(names: Sequence[str], inputs: Inputs) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = [inputs] if isinstance(inputs, np.ndarray | np.generic) else list(inputs)
    if len(values) != len(names):
        raise UsageError(f"The inputs are {list(names)}, but {len(values)} values are given.")
    return dict(zip(names, values))


def _port(info: ValueInfo, value: Any) -> Port:
    shape = (None,) * np.ndim(value) if info.shape is None else info.shape
    return Port(info.name, dtypes.from_onnx(info.elem_type).name, tuple("?" if dim is None else dim for dim in shape))


def _inputs_behind(error: NeedsConstantError) -> set[str]:
    needed = error.tensor.b.materialize(error.tensor)
    return {node.outputs[0].name for node in nodes_behind([needed]) if node.op == "null"}


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
