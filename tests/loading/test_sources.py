import io
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from onnx_mx_import.loading import ValueInfo, load_interface, load_model
from tests.support.text_models import move_out, parse, save, small_vocoder


def assert_has_the_weights(model):
    expected = {tensor.name: numpy_helper.to_array(tensor) for tensor in small_vocoder().graph.initializer}
    np.testing.assert_equal(model.graph.initializers, expected)


@pytest.mark.parametrize("name", ["m.ONNX", "m", "m.json", "m.textproto", "m.onnxtxt", "dé jà/modèle 1.pb"])
def test_any_name_is_read_as_binary(name, tmp_path):
    assert_has_the_weights(load_model(str(save(small_vocoder(), tmp_path / name))))


def test_protos_streams_and_loaded_models():
    proto = small_vocoder()
    proto.graph.node.reverse()
    before = proto.SerializeToString()
    model = load_model(proto)
    assert proto.SerializeToString() == before
    assert load_model(model) is model
    assert_has_the_weights(model)
    assert_has_the_weights(load_model(io.BytesIO(before)))


@pytest.mark.parametrize("location", ["w.bin", "./w.bin", "poids é/w.bin"])
def test_external_data_by_path_and_by_named_stream(location, tmp_path, monkeypatch):
    model = small_vocoder()
    (tmp_path / location).parent.mkdir(exist_ok=True)
    (tmp_path / location).write_bytes(move_out(model, location))
    path = save(model, tmp_path / "model.onnx")
    with path.open("rb") as stream:
        assert_has_the_weights(load_model(stream))
    assert_has_the_weights(load_model(onnx.load(path)))
    monkeypatch.chdir(tmp_path)
    assert_has_the_weights(load_model("model.onnx"))


@pytest.mark.parametrize("shared", [(), ("model.onnx",), ("model.data",), ("model.onnx", "model.data")])
def test_links_of_a_hugging_face_cache(shared, tmp_path):
    def link(path, target):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.path.relpath(target, path.parent))

    model = small_vocoder()
    contents = {"model.data": move_out(model, "model.data"), "model.onnx": model.SerializeToString()}
    repo = tmp_path / "hub" / "models--a--b"
    snapshot = repo / "snapshots" / "0123" / "onnx"
    for index, (name, content) in enumerate(contents.items()):
        real = blob = repo / "blobs" / f"etag{index}"
        if name in shared:
            real = tmp_path / "hub" / "blobs" / f"a{index}" / "hash"
            link(blob, real)
        real.parent.mkdir(parents=True, exist_ok=True)
        real.write_bytes(content)
        link(snapshot / name, blob)
        link(tmp_path / "project" / name, snapshot / name)
    assert_has_the_weights(load_model(snapshot / "model.onnx"))
    assert_has_the_weights(load_model(tmp_path / "project" / "model.onnx"))


def test_the_interface_needs_no_external_data(tmp_path):
    model = small_vocoder()
    model.graph.input.append(helper.make_tensor_value_info("b1", TensorProto.FLOAT, [8]))
    move_out(model, "absent.bin")
    assert load_interface(save(model, tmp_path / "model.onnx")) == (
        [ValueInfo("mel", TensorProto.FLOAT, ("batch", 4, "frames"))],
        [ValueInfo("audio", TensorProto.FLOAT, ("batch", 1, "samples"))],
    )


@pytest.mark.parametrize("kind", ["BOOL", "INT4", "UINT8", "INT64", "FLOAT16", "BFLOAT16", "DOUBLE"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 1)])
def test_external_tensors_of_every_kind(kind, shape, tmp_path):
    array = np.ones(shape, helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind)))
    model = parse("g () => (float w) { }", w=array)
    (tmp_path / "w.bin").write_bytes(move_out(model, "w.bin"))
    loaded = load_model(save(model, tmp_path / "model.onnx")).graph.initializers["w"]
    assert (loaded.dtype, loaded.tolist()) == (array.dtype, array.tolist())
