"""The model as onnxruntime gets it: cut at given tensors, and with no file left for it to open."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import TensorProto, numpy_helper

from onnx_mx_import.loading import Model
from onnx_mx_import.loading.file import ModelFile
from onnx_mx_import.loading.ordering import reads
from onnx_mx_import.loading.tensors import TensorReader
from onnx_mx_import.verification.dataflow import nodes_behind

# onnxruntime refuses IR versions newer than itself, though they only add types that MXNet lacks too.
_NEWEST_IR = 10
# Smaller tensors go into the protobuf, where onnxruntime's shape inference can read them.
_LARGE_BYTES = 2**16


def cut_proto(file: ModelFile, model: Model, outputs: Sequence[str]) -> tuple[bytes, dict[str, np.ndarray]]:
    """The serialised model, and the large initializers that it leaves out, since a protobuf holds at most 2 GB."""
    nodes = nodes_behind(model, outputs)
    made = {name for node in nodes for name in node.outputs if name}
    used = {name for node in nodes for name in reads(node)}.union(outputs)

    original = file.proto.graph
    declared = {info.name: info for info in (*original.output, *original.input)}
    proto = onnx.ModelProto(
        ir_version=min(file.proto.ir_version, _NEWEST_IR),
        opset_import=file.proto.opset_import,
        functions=file.proto.functions,
    )
    graph = proto.graph
    graph.name = "cut"
    graph.node.extend(node for node in original.node if not made.isdisjoint(node.output))
    graph.input.extend(info for info in original.input if info.name in used)
    graph.output.extend(declared.get(name) or onnx.ValueInfoProto(name=name) for name in outputs)
    graph.initializer.extend(tensor for tensor in original.initializer if tensor.name in used)
    graph.sparse_initializer.extend(sparse for sparse in original.sparse_initializer if sparse.values.name in used)

    # The loader has vetted the external files. Given their paths, onnxruntime would apply other rules to them.
    external = [tensor.name for tensor in graph.initializer if tensor.data_location == TensorProto.EXTERNAL]
    arrays = {name: model.graph.initializers[name] for name in external}
    large = {
        name: array for name, array in arrays.items() if array.nbytes >= _LARGE_BYTES and array.dtype.kind in "fiub"
    }
    reader = TensorReader(file.external)
    for tensor in _tensors(proto) if file.external.files else ():
        if tensor.data_location == TensorProto.EXTERNAL and tensor.name not in large:
            tensor.CopyFrom(numpy_helper.from_array(reader.dense(tensor), tensor.name))
    for tensor in graph.initializer:
        if tensor.name in large:
            tensor.ClearField("raw_data")
            del tensor.external_data[:]
            tensor.external_data.add(key="location", value="in-memory")
    return proto.SerializeToString(), large


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Every tensor in a message, at any depth."""
    if isinstance(message, TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if isinstance(value, Message) else value:
                yield from _tensors(item)
