"""Unusual models that simply work."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from onnx_mx_import import load
from onnx_mx_import.loading.nesting import MAX_DEPTH
from tests.support.bad_files import nested_ifs
from tests.support.parity import assert_close
from tests.support.text_models import move_out, parse, rename, save, small_vocoder, weights

W = weights(3)
ODD_GRAPHS = {
    "unused-inputs": "g (int64[k] a, float[n, 3] x, bool b) => (float[n, 3] y) { y = Add(x, w) }",
    "output-is-an-input": "g (float[n, 3] x) => (float[n, 3] x, float[n, 3] y) { y = Add(x, w) }",
    "only-an-input": "g (int64[n] x) => (int64[n] x) { }",
    "output-is-a-constant": "g (float[n] x) => (float[3] w, float[3] c, float[n] y) { c = Neg(w) y = Abs(x) }",
    "no-inputs": "g () => (float[3] y) { y = Neg(w) }",
    "repeated-output": "g (float[n] x) => (float[n] y, float[n] y) { y = Abs(x) }",
}
NAMES = ["0", "a b", "é/:.,", 'q"\\n\n', "arg:x", "aux:x", "$x", "nul\0x", "ctx", "grad_req", "x_label", "x" * 5000]


@pytest.mark.parametrize("name", ODD_GRAPHS)
def test_odd_graphs(name, onnx2mx):
    result = onnx2mx(save(parse(ODD_GRAPHS[name], w=W), Path("m.onnx")), "--verify", "--json")
    assert result.code == 0, result
    exec(result.json["code"], {})


@pytest.mark.parametrize("name", NAMES, ids=lambda name: ascii(name[:9]))
def test_any_tensor_name(name, onnx2mx):
    for tensor in ("mel", "b1", "gate", "audio"):
        result = onnx2mx(save(rename(small_vocoder(), {tensor: name}), Path("m.onnx")), "--verify")
        assert result.code == 0, result


def test_a_model_and_its_data_that_are_links(onnx2mx):
    model, snapshot = small_vocoder(), Path("models--a--b/snapshots/0123")
    data = move_out(model, "model.data")
    save(model, Path("models--a--b/blobs/1")).with_name("2").write_bytes(data)
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1")
    (snapshot / "model.data").symlink_to("../../blobs/2")
    assert onnx2mx(snapshot / "model.onnx", "--verify").code == 0


def test_subgraphs_nested_up_to_the_limit(onnx2mx):
    assert onnx2mx(save(nested_ifs(MAX_DEPTH), Path("m.onnx"))).code == 0


def test_weights_over_2_gb_in_all(onnx2mx):
    rows = 2**28 // 4 + 1  # of 16 bytes each, in two tables
    text = "g (int64[n] i) => (float[n, 4] y) { a = Gather(t0, i) b = Gather(t1, i) y = Add(a, b) }"
    model, last = parse(text), weights(2, 4)
    with open("w.bin", "wb") as stream:  # zeros but for each table's last row, so that it takes no disk
        for index in range(2):
            table = model.graph.initializer.add(name=f"t{index}", data_type=TensorProto.FLOAT, dims=[rows, 4])
            table.data_location = TensorProto.EXTERNAL
            table.external_data.add(key="location", value="w.bin")
            table.external_data.add(key="offset", value=str(index * rows * 16))
            stream.seek((index + 1) * rows * 16 - 16)
            stream.write(last[index].tobytes())
    assert "Not in C predict API" in onnx2mx(save(model, Path("m.onnx"))).out
    runner = load("m")
    Path("m-0000.params").unlink()
    assert_close(runner.run({"i": np.int64([rows - 1])}), [last.sum(0, keepdims=True)])
