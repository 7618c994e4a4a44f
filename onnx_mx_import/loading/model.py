"""The loader's entry points."""

from __future__ import annotations

import onnx

from onnx_mx_import.loading.external import ExternalData
from onnx_mx_import.loading.file import ModelFile, ProtoSource, open_model
from onnx_mx_import.loading.graph import Function, Model, ValueInfo
from onnx_mx_import.loading.nesting import check_calls
from onnx_mx_import.loading.protos import ProtoReader, data_inputs, operator_key, read_opsets, value_infos
from onnx_mx_import.loading.tensors import TensorReader
from op_translations.core.errors import InvalidModelError, UnsupportedError

ModelSource = ProtoSource | ModelFile | Model


def load_model(source: ModelSource) -> Model:
    """Reads and checks a model, with all its weights. A ModelProto is left as it is."""
    if isinstance(source, Model):
        return source
    try:
        return _read_model(open_model(source))
    except MemoryError as error:
        raise UnsupportedError(
            "The model's weights do not fit in memory.", "Convert it where about twice their size is free."
        ) from error


def load_interface(source: ModelSource) -> tuple[list[ValueInfo], list[ValueInfo]]:
    """A model's data inputs and its outputs. No external data is read, and the nodes are not checked."""
    if isinstance(source, Model):
        return source.graph.inputs, source.graph.outputs
    graph = open_model(source).proto.graph
    return data_inputs(graph), value_infos(graph.output)


def read_function(proto: onnx.FunctionProto) -> Function:
    """Reads a function that is not part of a model, such as the body in an operator's schema."""
    return ProtoReader(TensorReader(ExternalData(None))).function(proto)


def _read_model(file: ModelFile) -> Model:
    proto = file.proto
    opsets = _model_opsets(proto)
    if not proto.graph.output:
        raise InvalidModelError("The graph has no outputs. Export the model again.")
    reader = ProtoReader(TensorReader(file.external))
    model = Model(reader.main_graph(proto.graph), opsets, producer=str(proto.producer_name))
    for function in proto.functions:
        key = operator_key(function.domain, function.name, function.overload)
        if key in model.functions:
            raise InvalidModelError(f"Function {key[1]!r} is defined twice. Export the model again.")
        model.functions[key] = reader.function(function)
    if model.functions:
        check_calls(model)
    return model


def _model_opsets(proto: onnx.ModelProto) -> dict[str, int]:
    opsets = read_opsets(proto.opset_import)
    if "" not in opsets:
        if proto.ir_version < 3:  # from before opsets, when every operator was at version 1
            opsets[""] = 1
        elif opsets and all(node.domain in opsets for node in proto.graph.node):
            opsets[""] = onnx.defs.onnx_opset_version()
        else:
            raise InvalidModelError(
                "The model does not say which opset its operators are from; it may be truncated. "
                "Download or export it again, or add an opset_import."
            )
    if opsets[""] < 1:
        raise InvalidModelError(f"The model imports opset {opsets['']}, which does not exist. Export it again.")
    return opsets
