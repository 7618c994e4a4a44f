"""A checked ONNX model as plain Python data, with no protobuf left in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

# A size, a dim_param, or None for a dynamic dim without a name.
DeclaredShape = tuple[int | str | None, ...]


@dataclass(frozen=True, slots=True)
class ValueInfo:
    name: str
    elem_type: int = 0  # TensorProto.DataType; 0 where the file gives none
    shape: DeclaredShape | None = None  # None where the file gives no rank
    kind: Literal["tensor", "sequence", "optional", "map", "sparse_tensor"] = "tensor"


@dataclass(frozen=True, slots=True)
class AttributeReference:
    """Inside a function body: stands for the caller's attribute of this name."""

    name: str


@dataclass(slots=True)
class Node:
    op_type: str
    domain: str  # "" for the standard domain, however the file spells it
    name: str  # may be empty
    inputs: tuple[str, ...]  # "" marks an omitted optional slot, in outputs too
    outputs: tuple[str, ...]
    # int, float, str, ndarray (sparse tensors made dense), Graph, AttributeReference, or a list of one of these
    attributes: dict[str, Any]


@dataclass(slots=True)
class Graph:
    nodes: list[Node]  # in topological order, counting what subgraphs read from outer scopes
    inputs: list[ValueInfo]  # for the main graph, without those that have an initializer
    outputs: list[ValueInfo]
    initializers: dict[str, np.ndarray] = field(default_factory=dict)
    # What the exporter says of an initializer: True for a parameter, False for a buffer or constant.
    is_parameter: dict[str, bool] = field(default_factory=dict)
    captured: tuple[str, ...] = ()  # names read from outer scopes, by nested subgraphs too


@dataclass(slots=True)
class Function:
    body: Graph
    opsets: dict[str, int]
    defaults: dict[str, Any]  # every attribute that it takes; None where there is no default


@dataclass(slots=True)
class Model:
    graph: Graph
    opsets: dict[str, int]  # always has ""
    functions: dict[tuple[str, str], Function] = field(default_factory=dict)  # by (domain, op_type)
    producer: str = ""
