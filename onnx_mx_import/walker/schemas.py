"""What ONNX's schemas say of a node: whether it is well formed, and the function body that defines it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from onnx_mx_import.loading import Function, Graph, Node, read_function
from op_translations.core import InvalidModelError, Tensor, UnsupportedError, dtypes

# Every operator version up to this opset has been compared with its translation.
NEWEST_REVIEWED_OPSET = 28

_ATTRIBUTE_TYPES: dict[str, Any] = {"INT": int, "FLOAT": int | float, "STRING": str, "GRAPH": Graph}
_ATTRIBUTE_TYPES |= {"TENSOR": np.ndarray, "SPARSE_TENSOR": np.ndarray}


@dataclass(frozen=True)
class Schema:
    """The parts of an OpSchema that each node needs, which are slow to read from it."""

    source: OpSchema
    attribute_kinds: dict[str, str]
    required: frozenset[str]
    input_types: list[frozenset[str]]
    input_count: range
    output_count: range

    @property
    def has_body(self) -> bool:
        return self.source.has_function or self.source.has_context_dependent_function  # type: ignore[attr-defined]

    def check(self, node: Node, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> None:
        if len(inputs) not in self.input_count or len(node.outputs) not in self.output_count:
            raise InvalidModelError(f"the operator does not take {len(inputs)} inputs and {len(node.outputs)} outputs")
        if missing := self.required - attributes.keys():
            raise InvalidModelError(f"its attribute {min(missing)!r} is missing")
        for name, value in attributes.items():
            if name not in self.attribute_kinds:
                raise InvalidModelError(f"the operator has no attribute {name!r} in this opset")
            if not _is_of_kind(value, self.attribute_kinds[name]):
                raise InvalidModelError(f"its attribute {name!r} must be of the type {self.attribute_kinds[name]}")
        for slot, x in enumerate(inputs):
            allowed = self.input_types[min(slot, len(self.input_types) - 1)]
            if isinstance(x, Tensor) and _type_name(x.dtype) not in allowed:
                raise InvalidModelError(f"its input {slot} cannot be a tensor of {x.dtype} in this opset")

    def body(self, node: Node, inputs: Sequence[Any], attributes: Mapping[str, Any], opset: int) -> Function:
        schema: Any = self.source
        if schema.has_function:
            data = schema.get_function_with_opset_version(_nearest(schema.function_opset_versions, opset))
        else:
            proto = onnx.helper.make_node(node.op_type, node.inputs, node.outputs, domain=node.domain)
            proto.attribute.extend(_attribute_proto(name, value, schema) for name, value in attributes.items())
            data = schema.get_context_dependent_function_with_opset_version(
                _nearest(schema.context_dependent_function_opset_versions, opset),
                proto.SerializeToString(),
                [_type_proto(x).SerializeToString() for x in inputs],
            )
        if not data:
            raise InvalidModelError("its attributes or inputs fit no form of the operator")
        function = read_function(onnx.FunctionProto.FromString(data))
        for name, attribute in schema.attributes.items():
            default = onnx.helper.get_attribute_value(attribute.default_value) if attribute.default_value.type else None
            function.defaults[name] = default.decode() if isinstance(default, bytes) else default
        return function


@functools.cache
def find_schema(domain: str, op_type: str, opset: int) -> Schema | None:
    try:
        schema: Any = onnx.defs.get_schema(op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
    return Schema(
        schema,
        {name: attribute.type.name for name, attribute in schema.attributes.items()},
        frozenset(name for name, attribute in schema.attributes.items() if attribute.required),
        [frozenset(parameter.types) for parameter in schema.inputs],
        range(schema.min_input, schema.max_input + 1),
        range(schema.min_output, schema.max_output + 1),
    )


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _is_of_kind(value: Any, kind: str) -> bool:
    if kind.endswith("S"):
        return isinstance(value, list) and all(_is_of_kind(item, kind[:-1]) for item in value)
    return isinstance(value, _ATTRIBUTE_TYPES.get(kind, object))


@functools.cache
def _type_name(dtype: np.dtype) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(dtypes.to_onnx(dtype)).lower()})"


def _attribute_proto(name: str, value: Any, schema: Any) -> onnx.AttributeProto:
    if isinstance(value, Graph):
        raise UnsupportedError(f"its graph attribute {name!r} is not supported")
    value = onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
    return onnx.helper.make_attribute(name, value, attr_type=int(schema.attributes[name].type))


def _type_proto(x: Any) -> onnx.TypeProto:
    if not isinstance(x, Tensor):
        return onnx.TypeProto()
    shape = [dim if isinstance(dim, int) else None for dim in x.shape]
    return onnx.helper.make_tensor_type_proto(dtypes.to_onnx(x.dtype), shape)
