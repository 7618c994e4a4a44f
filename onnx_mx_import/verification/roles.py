"""Works out what each input means, from the nodes that read it and from its name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onnx_mx_import.checkpoint import Port
from onnx_mx_import.loading import Model, Node

# Operators that pass the values of their first input on.
_CARRIERS = {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze"}
_CARRIERS |= {"Tile", "Transpose", "Unsqueeze"}
_SEQUENCE_LENS = 4  # the slot in LSTM, GRU and RNN


@dataclass(frozen=True)
class Role:
    kind: Literal["signal", "factor", "ids", "positions", "lengths", "mask", "padding", "rate", "counts", "flags"]
    limit: int | None = None  # the size of the smallest table that the input indexes


def find_roles(model: Model, ports: Sequence[Port]) -> dict[str, Role]:
    readers: dict[str, list[tuple[Node, int]]] = defaultdict(list)
    constants = dict(model.graph.initializers)
    for node in model.graph.nodes:
        for slot, name in enumerate(node.inputs):
            readers[name].append((node, slot))
        if node.op_type == "Constant" and isinstance(node.attributes.get("value"), np.ndarray):
            constants[node.outputs[0]] = node.attributes["value"]
    return {port.name: _role(port, list(_uses(port.name, readers)), constants) for port in ports}


def _uses(name: str, readers: dict[str, list[tuple[Node, int]]]) -> Iterator[tuple[Node, int]]:
    """Each node and slot that the input's values reach unchanged."""
    pending, seen = [name], {name}
    while pending:
        for node, slot in readers[pending.pop()]:
            yield node, slot
            if node.op_type in _CARRIERS and (slot == 0 or node.op_type == "Concat") and node.outputs[0] not in seen:
                seen.add(node.outputs[0])
                pending.append(node.outputs[0])


def _role(port: Port, uses: list[tuple[Node, int]], constants: dict[str, np.ndarray]) -> Role:
    name, kind = port.name.lower(), np.dtype(port.dtype).kind
    limit = min(filter(None, (_table_size(node, constants) for node, slot in uses if slot == 1)), default=None)
    if re.search("mask|padding", name) and len(port.shape) > 1:
        return Role("padding" if "pad" in name else "mask")
    if kind == "b":
        return Role("flags")
    if kind in "iu" and re.search("position|pos_ids", name):
        return Role("positions", limit)
    if limit:
        return Role("ids", limit)
    if kind == "f":
        few = len(port.shape) <= 1 and all(isinstance(dim, int) and dim <= 4 for dim in port.shape)
        return Role("factor" if few or re.search("dur|scale|speed", name) else "signal")
    if name in ("sr", "sample_rate", "sampling_rate"):
        return Role("rate")
    limits_rnn = any(node.op_type in ("LSTM", "GRU", "RNN") and slot == _SEQUENCE_LENS for node, slot in uses)
    if limits_rnn or (len(port.shape) <= 1 and re.search(r"len(gth)?s?(\b|_)", name)):
        return Role("lengths")
    return Role("ids", 256) if port.dtype == "uint8" else Role("counts")


def _table_size(node: Node, constants: dict[str, np.ndarray]) -> int | None:
    table = constants.get(node.inputs[0]) if node.op_type == "Gather" else None
    return None if table is None else table.shape[node.attributes.get("axis", 0)]
