"""Files that must be refused. Each maker writes into a folder and returns the path to convert."""

import io
import pickle
import zipfile
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from onnx_mx_import.loading.nesting import MAX_DEPTH
from op_translations.core.errors import InvalidModelError, UnsupportedError
from tests.support.text_models import move_out, parse, save, small_vocoder

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@dataclass(frozen=True)
class BadFile:
    make: object
    cause: str  # a pattern that the message must hold
    error: type = InvalidModelError


def holding(content):
    def make(folder):
        (folder / "model.onnx").write_bytes(content)
        return folder / "model.onnx"

    return make


def graph(text, opset=18, edit=lambda model: None, **initializers):
    def make(folder):
        model = parse(text, opset, **initializers)
        edit(model)
        return save(model, folder / "model.onnx")

    return make


def external(location, place):
    """`place(folder, data)` puts the data somewhere; the model lies in folder/model."""

    def make(folder):
        model = small_vocoder()
        data = move_out(model, location.format(folder=folder))
        path = save(model, folder / "model" / "model.onnx")
        place(folder, data)
        return path

    return make


def outside(folder, data):
    (folder / "secret.bin").write_bytes(data)
    (folder / "model" / "link.bin").symlink_to(folder / "secret.bin")
    (folder / "model" / "up").symlink_to(folder)


def beside(change):
    return lambda folder, data: (folder / "model" / "w.bin").write_bytes(change(data))


def nested_ifs(depth):
    """Built in place, since protobuf refuses to copy a message that is nested too deep."""
    model = parse("g (float[2] x, bool c) => (float[2] y0) { y0 = Neg(x) }")
    body = model.graph
    for level in range(depth):
        del body.node[:]
        node = body.node.add(op_type="If", input=["c"], output=[f"y{level}"])
        for name, made in (("else_branch", f"e{level}"), ("then_branch", f"y{level + 1}")):
            body = node.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
            body.name = made
            body.node.add(op_type="Neg", input=["x"], output=[made])
            body.output.add(name=made)
    return model


def doubling_functions(levels):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    calls = [f"{header} f{n} (x) => (y) {{ h = local.f{n + 1}(x) y = local.f{n + 1}(h) }}" for n in range(levels)]
    last = f"{header} f{levels} (x) => (y) {{ y = Neg(x) }}"
    return " ".join(["g (float[2] x) => (float[2] y) { y = local.f0(x) }", *calls, last])


def zip_archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return stream.getvalue()


def oversized(folder):
    with (folder / "model.onnx").open("wb") as stream:
        stream.truncate(2**31)  # sparse, so it takes no disk
    return folder / "model.onnx"


def huge_external_tensor(model):
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[2**16, 2**16])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="w.bin")


def huge_sparse_tensor(model):
    values = helper.make_tensor("w", TensorProto.FLOAT, [1], [1.0])
    indices = helper.make_tensor("", TensorProto.INT64, [1], [0])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**15, 2**15]))


def shorten_weight(model):
    model.graph.initializer[0].raw_data = b"\0" * 4


WHOLE = small_vocoder().SerializeToString()
ADD = "g (float[1] x) => (float[2] y) { y = Add(x, w) }"
TWO = np.ones(2, np.float32)

# The loader refuses these.
UNREADABLE = {
    "missing": BadFile(lambda folder: folder / "absent.onnx", "absent.onnx' does not exist"),
    "folder": BadFile(lambda folder: folder, "is a folder"),
    "empty": BadFile(holding(b""), "is empty"),
    "truncated": BadFile(holding(WHOLE[: len(WHOLE) // 2]), "truncated"),
    "truncated-before-graph": BadFile(holding(WHOLE[:2]), "truncated"),
    "truncated-before-opset": BadFile(graph(ADD, w=TWO, edit=lambda m: m.ClearField("opset_import")), "truncated"),
    "lfs-pointer": BadFile(holding(LFS_POINTER), "Git LFS pointer.*git lfs pull"),
    "zip": BadFile(holding(zip_archive()), "zip archive or a PyTorch checkpoint"),
    "pickle": BadFile(holding(pickle.dumps({"weight": [1.0]}, 2)), "PyTorch checkpoint"),
    "web-page": BadFile(holding(b"<!DOCTYPE html><html></html>"), "web page"),
    "text-format": BadFile(holding(str(small_vocoder()).encode()), "only binary ONNX"),
    "over-2-gb": BadFile(oversized, "larger than 2 GB"),
    "name-not-utf-8": BadFile(holding(WHOLE.replace(b"gate", b"ga\xff\xfe")), "not UTF-8"),
    "cycle": BadFile(graph("g (float[2] x) => (float[2] y) { a = Add(x, y) y = Neg(a) }"), "cycle.*node1"),
    "undefined": BadFile(graph(ADD), "node0.*'w' is undefined"),
    "undefined-output": BadFile(graph("g (float[2] x) => (float[2] y) { z = Neg(x) }"), "'y' is undefined"),
    "defined-twice": BadFile(graph("g (float[2] x) => (float[2] y) { y = Neg(x) y = Abs(x) }"), "'y' is defined twice"),
    "no-outputs": BadFile(graph("g (float[2] x) => () { y = Neg(x) }"), "no outputs"),
    "short-tensor": BadFile(graph(ADD, w=TWO, edit=shorten_weight), "tensor 'w' does not fit"),
    "recursion": BadFile(graph(doubling_functions(1).replace("Neg", "local.f0")), "calls itself"),
    "external-missing": BadFile(external("w.bin", outside), "'w.bin'.* is missing"),
    "external-short": BadFile(external("w.bin", beside(lambda data: data[:-1])), "'w.bin'.* too short"),
    "external-lfs": BadFile(external("w.bin", beside(lambda data: LFS_POINTER)), "'w.bin'.* Git LFS"),
    "external-above": BadFile(external("../secret.bin", outside), "outside the model's folder"),
    "external-absolute": BadFile(external("{folder}/secret.bin", outside), "outside the model's folder"),
    "external-link": BadFile(external("link.bin", outside), "outside the model's folder"),
    "external-linked-folder": BadFile(external("up/secret.bin", outside), "outside the model's folder"),
    "huge-weight": BadFile(graph(ADD, edit=huge_external_tensor), r"'w'.*2\^31", UnsupportedError),
    "huge-sparse": BadFile(graph(ADD, edit=huge_sparse_tensor), "huge dense constant", UnsupportedError),
    "huge-functions": BadFile(graph(doubling_functions(25)), "functions expand to", UnsupportedError),
    "deep-functions": BadFile(graph(doubling_functions(2000)), f"more than {MAX_DEPTH} deep", UnsupportedError),
    "deep": BadFile(lambda f: save(nested_ifs(MAX_DEPTH + 1), f / "m"), f"than {MAX_DEPTH} deep", UnsupportedError),
    "too-deep-to-parse": BadFile(lambda f: save(nested_ifs(60), f / "m"), f"than {MAX_DEPTH} deep", UnsupportedError),
}

# These load, and the walker refuses them.
UNCONVERTIBLE = {
    "future-opset": BadFile(graph(ADD, opset=999, w=TWO), "opset 999", UnsupportedError),
    "huge-activation": BadFile(
        graph("g (float[65536, 1] x, float[1, 65536] z) => (float y) { y = Add(x, z) }"), r"2\^31", UnsupportedError
    ),
    "rank-60": BadFile(
        graph("g (float[n] x) => (float y) { y = Expand(x, s) }", s=np.zeros(60, np.int64)),
        "rank is 60",
        UnsupportedError,
    ),
    "huge-constant": BadFile(
        graph(
            "g (float[1] x) => (float y) { r = Range(a, b, d) s = Sin(r) y = Add(x, s) }",
            a=np.float32(0),
            b=np.float32(2e9),
            d=np.float32(1),
        ),
        "constant",
        UnsupportedError,
    ),
}
