"""From graph, node and attribute protos to the classes of graph.py."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto

from onnx_mx_import.loading.graph import AttributeReference, Function, Graph, Node, ValueInfo
from onnx_mx_import.loading.nesting import MAX_DEPTH, too_deep
from onnx_mx_import.loading.ordering import put_in_order, require_closed
from onnx_mx_import.loading.tensors import TensorReader
from op_translations.core.errors import InvalidModelError

_TORCH_KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
# Exporters put these on dims that have nothing to do with each other.
_UNNAMED_DIMS = {"", "?", "-1", "None"}
_ATTRIBUTE_FIELDS = {
    AttributeProto.FLOAT: "f",
    AttributeProto.INT: "i",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
    AttributeProto.GRAPH: "g",
    AttributeProto.SPARSE_TENSOR: "sparse_tensor",
    AttributeProto.TYPE_PROTO: "tp",
    AttributeProto.FLOATS: "floats",
    AttributeProto.INTS: "ints",
    AttributeProto.STRINGS: "strings",
    AttributeProto.TENSORS: "tensors",
    AttributeProto.GRAPHS: "graphs",
    AttributeProto.SPARSE_TENSORS: "sparse_tensors",
    AttributeProto.TYPE_PROTOS: "type_protos",
}


class ProtoReader:
    def __init__(self, tensors: TensorReader) -> None:
        self._tensors = tensors

    def main_graph(self, proto: onnx.GraphProto) -> Graph:
        graph = self._graph(proto, data_inputs(proto), depth=0)
        require_closed(graph)
        return graph

    def function(self, proto: onnx.FunctionProto) -> Function:
        body = Graph(
            [self._node(node, depth=0) for node in proto.node],
            [ValueInfo(name) for name in _texts(proto.input)],
            [ValueInfo(name) for name in _texts(proto.output)],
        )
        put_in_order(body)
        require_closed(body)
        defaults = dict.fromkeys(_texts(proto.attribute)) | self._attributes(proto.attribute_proto, proto.name, depth=0)
        return Function(body, read_opsets(proto.opset_import), defaults)

    def _graph(self, proto: onnx.GraphProto, inputs: list[ValueInfo], depth: int) -> Graph:
        if depth > MAX_DEPTH:
            raise too_deep()
        graph = Graph([self._node(node, depth) for node in proto.node], inputs, value_infos(proto.output))
        for tensor in proto.initializer:
            _add_initializer(graph, tensor.name, self._tensors.dense(tensor))
        for sparse in proto.sparse_initializer:
            _add_initializer(graph, sparse.values.name, self._tensors.sparse(sparse))
        for info in (*proto.input, *proto.value_info):
            if info.name in graph.initializers:
                for entry in info.metadata_props:
                    if entry.key == _TORCH_KIND:
                        graph.is_parameter[info.name] = entry.value == "PARAMETER"
                    elif entry.key == _FOLDED_FROM:  # the sources are gone, and only their names remain
                        graph.is_parameter[info.name] = "weight" in entry.value or "bias" in entry.value
        put_in_order(graph)
        return graph

    def _node(self, proto: onnx.NodeProto, depth: int) -> Node:
        domain, op_type = operator_key(proto.domain, proto.op_type, proto.overload)
        attributes = self._attributes(proto.attribute, proto.name or op_type, depth)
        return Node(op_type, domain, _text(proto.name), _texts(proto.input), _texts(proto.output), attributes)

    def _attributes(self, protos: Iterable[AttributeProto], owner: str, depth: int) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        for proto in protos:
            name = _text(proto.name)
            field = _ATTRIBUTE_FIELDS.get(proto.type) or _filled_field(proto)
            if name in attributes or not (field or proto.ref_attr_name):
                raise InvalidModelError(
                    f"Attribute {name!r} of {owner!r} is given twice or has no value. Export the model again."
                )
            if proto.ref_attr_name:
                attributes[name] = AttributeReference(_text(proto.ref_attr_name))
            else:
                attributes[name] = self._value(getattr(proto, field), depth)
        return attributes

    def _value(self, value: Any, depth: int) -> Any:
        match value:
            case int() | float():
                return value
            case bytes():
                return value.decode(errors="backslashreplace")
            case onnx.TensorProto():
                return self._tensors.dense(value)
            case onnx.SparseTensorProto():
                return self._tensors.sparse(value)
            case onnx.GraphProto():
                return self._graph(value, value_infos(value.input), depth + 1)
            case onnx.TypeProto():
                return _value_info("", value)
        return [self._value(item, depth) for item in value]


def data_inputs(proto: onnx.GraphProto) -> list[ValueInfo]:
    """The inputs that have no initializer."""
    filled = {tensor.name for tensor in proto.initializer} | {sparse.values.name for sparse in proto.sparse_initializer}
    return value_infos(info for info in proto.input if info.name not in filled)


def value_infos(protos: Iterable[onnx.ValueInfoProto]) -> list[ValueInfo]:
    return [_value_info(_text(proto.name), proto.type) for proto in protos]


def read_opsets(protos: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    # A node binds to the highest version that is imported for its domain.
    return {_domain(proto.domain): proto.version for proto in sorted(protos, key=lambda proto: proto.version)}


def operator_key(domain: str, name: str, overload: str) -> tuple[str, str]:
    """The domain and op_type that link a call to its function. An overload counts as part of the name."""
    return _domain(domain), f"{_text(name)}:{_text(overload)}" if overload else _text(name)


def _domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else _text(domain)


def _value_info(name: str, proto: onnx.TypeProto) -> ValueInfo:
    kind: Any = (proto.WhichOneof("value") or "tensor_type").removesuffix("_type")
    if kind != "tensor":
        return ValueInfo(name, kind=kind)
    tensor = proto.tensor_type
    shape = tuple(map(_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
    return ValueInfo(name, tensor.elem_type, shape)


def _dim(proto: onnx.TensorShapeProto.Dimension) -> int | str | None:
    if proto.HasField("dim_value"):
        return proto.dim_value if proto.dim_value >= 0 else None
    return None if proto.dim_param in _UNNAMED_DIMS else _text(proto.dim_param)


def _filled_field(proto: AttributeProto) -> str:
    """The first IR version does not record an attribute's type."""
    return next((field.name for field, _ in proto.ListFields() if field.name in _ATTRIBUTE_FIELDS.values()), "")


def _add_initializer(graph: Graph, name: str, array: np.ndarray) -> None:
    earlier = graph.initializers.setdefault(_text(name), array)
    # Some exporters write a shared weight once for each use.
    if earlier is not array and not (earlier.dtype == array.dtype and np.array_equal(earlier, array)):
        raise InvalidModelError(f"Initializer {name!r} is defined twice, with different data. Export the model again.")


def _text(name: str | bytes) -> str:
    """Protobuf hands back bytes for a string that is not UTF-8."""
    if isinstance(name, bytes):
        raise InvalidModelError(f"The name {name!r} is not UTF-8, so the file is damaged. Download or export it again.")
    return name


def _texts(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(_text, names))
