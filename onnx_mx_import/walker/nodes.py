"""Takes each node of a graph through its translation or its function body."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from onnx_mx_import.loading import AttributeReference, Function, Graph, Model, Node
from onnx_mx_import.loading.ordering import describe, reads
from onnx_mx_import.walker.emptiness import guard_against_junk
from onnx_mx_import.walker.schemas import find_schema
from onnx_mx_import.walker.support import needed_nodes
from op_translations.core import Builder, Tensor
from op_translations.core.dtypes import FLOAT16
from op_translations.core.emitter import Call
from op_translations.core.errors import Error, InvalidModelError, UnsupportedError
from op_translations.core.registry import find_translation

_DEFAULT_REMEDY = "Change that operation in the model, or cut the model before it with outputs= or --outputs."
# How a translation fails on a node that is malformed in a way that it does not foresee.
_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, AssertionError)
_NAMED_CONSTANT_SIZE = 16
_MAX_BODY_WALKS = 4096  # for one node of the main graph: each level of loops may walk the next several times
# float16 keeps float32's precision from node to node, as in onnxruntime. In these, the last bit can change the result.
_READ_ROUNDED = frozenset(
    ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsInf", "Floor", "Ceil", "Round", "Sign", "Mod")
    + ("ArgMax", "ArgMin", "Hardmax", "TopK", "Unique", "NonZero")
)


@dataclass
class Frame:
    values: dict[str, Any]
    opsets: Mapping[str, int]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # of the function call
    caller: str = ""
    is_main: bool = False


class GraphBody:
    """A graph attribute, with the values around it."""

    def __init__(self, walker: Walker, graph: Graph, frame: Frame) -> None:
        self._walker, self._graph, self._frame = walker, replace(graph, nodes=needed_nodes(graph)), frame
        self.input_count, self.output_count = len(graph.inputs), len(graph.outputs)
        self.input_ranks = [len(info.shape or ()) for info in graph.inputs]

    def __call__(self, *inputs: Any) -> list[Any]:
        graph = self._graph
        if len(inputs) != self.input_count:
            raise InvalidModelError(f"its body takes {self.input_count} inputs, not {len(inputs)}")
        self._walker.body_walks += 1
        if self._walker.body_walks > _MAX_BODY_WALKS:
            raise UnsupportedError("its loops and branches are too many and too deeply nested", "flatten them.")
        values = {name: self._frame.values[name] for name in graph.captured}
        values |= {name: self._walker.b.stored(array) for name, array in graph.initializers.items()}
        values |= {info.name: x for info, x in zip(graph.inputs, inputs)}
        return self._walker.run(graph, replace(self._frame, values=values, is_main=False))


class Walker:
    def __init__(self, b: Builder, model: Model) -> None:
        self.b = b
        self.body_walks = 0
        self._functions = model.functions

    def run(self, graph: Graph, frame: Frame, progress: Callable[[int, int], None] | None = None) -> list[Any]:
        last_reader = {name: node for node in graph.nodes for name in reads(node)}
        for info in graph.outputs:
            last_reader.pop(info.name, None)
        outer_call = self.b.call
        for done, node in enumerate(graph.nodes, 1):
            if frame.is_main:
                self.body_walks = 0
            self._visit(node, frame)
            # Let go of folded constants as soon as nothing needs them.
            for name in node.inputs:
                if last_reader.get(name) is node:
                    frame.values.pop(name, None)
            if progress:
                progress(done, len(graph.nodes))
        self.b.call = outer_call
        return [frame.values[info.name] for info in graph.outputs]

    def _visit(self, node: Node, frame: Frame) -> None:
        inputs = [frame.values[name] if name else None for name in node.inputs]
        description = f"{frame.caller}, at {describe(node)} in its body" if frame.caller else describe(node)
        call = self.b.call = Call(description, frame.opsets.get(node.domain, 1), tuple(map(bool, node.outputs)))
        try:
            results = self._translate(node, inputs, frame)
            for slot, name in enumerate(node.outputs):
                if name:
                    if slot >= len(results):
                        raise UnsupportedError(f"its output {slot} ({name!r}) is not supported")
                    frame.values[name] = self._finish(results[slot], name if frame.is_main else "")
        except (Error, *_MALFORMED) as error:
            raise _with_context(error, call, inputs) from error.__cause__ or (
                None if isinstance(error, Error) else error
            )

    def _translate(self, node: Node, inputs: list[Any], frame: Frame) -> Sequence[Any]:
        attributes = {}
        for name, value in node.attributes.items():
            value = frame.attributes.get(value.name) if isinstance(value, AttributeReference) else value
            if value is not None:
                attributes[name] = value
        if function := self._functions.get((node.domain, node.op_type)):
            return self._call(function, inputs, attributes, frame)
        opset = self.b.call.opset
        schema = find_schema(node.domain, node.op_type, opset)
        if schema:
            schema.check(node, inputs, attributes)
            attributes.pop("consumed_inputs", None)  # an in-place hint of the first opsets
        translation = find_translation(node.domain, node.op_type, opset)
        if translation is None:
            if not (schema and schema.has_body):
                raise UnsupportedError("the operator has no translation")
            return self._call(schema.body(node, inputs, attributes, opset), inputs, attributes, frame)
        attributes |= {name: GraphBody(self, x, frame) for name, x in attributes.items() if isinstance(x, Graph)}
        if node.op_type in _READ_ROUNDED:
            inputs = [self.b.round_to_float16(x) if _is_float16(x) else x for x in inputs]
        result = translation(self.b, inputs, attributes)
        results = list(result) if type(result) in (tuple, list) else [result]
        return results if translation.handles_empty else guard_against_junk(self.b, inputs, results)

    def _call(self, function: Function, inputs: list[Any], attributes: dict[str, Any], frame: Frame) -> list[Any]:
        body = function.body
        if unknown := attributes.keys() - function.defaults.keys():
            raise InvalidModelError(f"its function has no attribute {min(unknown)!r}")
        if len(inputs) > len(body.inputs):
            raise InvalidModelError(f"its function takes {len(body.inputs)} inputs, not {len(inputs)}")
        values = dict.fromkeys(info.name for info in body.inputs) | {i.name: x for i, x in zip(body.inputs, inputs)}
        opsets = {**frame.opsets, **function.opsets}
        caller = frame.caller or self.b.call.description
        return self.run(body, Frame(values, opsets, function.defaults | attributes, caller))

    def _finish(self, x: Any, name: str) -> Any:
        if not isinstance(x, Tensor):
            return x
        if _is_float16(x) and x.value is not None and x.value.dtype != FLOAT16:
            x = self.b.round_to_float16(x)
        # Small constants stay nameless, so that equal ones are stored once.
        if not x.name and (x.node or x.is_weight or x.value is not None and x.value.size > _NAMED_CONSTANT_SIZE):
            x.name = name
        return x


def _is_float16(x: Any) -> bool:
    return isinstance(x, Tensor) and x.dtype == FLOAT16 and not x.is_empty


def _with_context(error: Exception, call: Call, inputs: list[Any]) -> Exception:
    """Say which node failed and what to do. An error from a body has its own node's context already."""
    if isinstance(error, Error) and error.names_its_node:
        return error
    shown = [
        f"{x.dtype}{list(x.shape)}" if isinstance(x, Tensor) else "none" if x is None else "sequence" for x in inputs
    ]
    where = f"Cannot convert {call.description}, opset {call.opset}, with inputs ({', '.join(shown[:12])})"
    if isinstance(error, UnsupportedError):
        error.reason, error.remedy = f"{where}: {error.reason}.", error.remedy or _DEFAULT_REMEDY
        error.args = UnsupportedError(error.reason, error.remedy[0].upper() + error.remedy[1:]).args
    else:
        reason = error if isinstance(error, Error) else f"its inputs and attributes do not fit together ({error!r})"
        error = InvalidModelError(
            f"{where}: {reason}.\nRemedy: Check that onnxruntime runs the model with such inputs, and export it again."
        )
    error.names_its_node = True
    return error
