import dataclasses
import json

import numpy as np
import pytest

from onnx_mx_import import convert, load
from onnx_mx_import.checkpoint import Port, Signature, read_checkpoint
from onnx_mx_import.checkpoint.params import DTYPES, read_params, write_params
from onnx_mx_import.mxnet_runtime import import_mxnet
from op_translations.core.errors import CheckpointError
from tests.support.parity import assert_close, run_onnxruntime
from tests.support.text_models import parse, small_vocoder, weights

mx = import_mxnet()


def normalised(seed=0):
    return parse(
        "g (float[n, 3, 2, 2] x) => (float[n, 3, 2, 2] y) { y = BatchNormalization(x, bn_g, bn_b, bn_mean, bn_var) }",
        **{f"bn_{name}": 2 + weights(3, seed=seed + index) for index, name in enumerate(["g", "b", "mean", "var"])},
    )


def test_params_are_byte_for_byte_what_mxnet_writes(tmp_path):
    arrays = {f"arg:é {dtype}": np.arange(6).reshape(2, 3).astype(dtype).T for dtype in DTYPES.values()}
    arrays["aux:view"] = np.broadcast_to(np.float32(2), (2, 1, 3))
    mx.nd.save(str(tmp_path / "theirs"), {name: mx.nd.array(a, dtype=a.dtype) for name, a in arrays.items()})
    with (tmp_path / "ours").open("wb") as stream:
        write_params(stream, arrays)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    with (tmp_path / "theirs").open("rb") as stream:
        read = read_params(stream)
    np.testing.assert_equal(read, arrays)
    assert [array.dtype for array in read.values()] == [array.dtype for array in arrays.values()]


def test_a_checkpoint_comes_back_as_it_was_saved(tmp_path):
    checkpoint = convert(normalised())
    paths = checkpoint.save(tmp_path / "new folder" / "modèle.v1")
    assert [path.name for path in paths] == ["modèle.v1-symbol.json", "modèle.v1-0000.params"]
    assert checkpoint.aux_params
    np.testing.assert_equal(vars(read_checkpoint(tmp_path / "new folder" / "modèle.v1")), vars(checkpoint))


def test_signature_text():
    signature = Signature((Port('a"\n\0é', "bool", ("n", 0), "a"),), (Port("y", "int64", ()),), "why", True, ("c",))
    assert Signature.from_json(signature.to_json()) == signature
    with pytest.raises(CheckpointError, match="format 2.*Upgrade"):
        Signature.from_json(json.dumps(json.loads(signature.to_json()) | {"format": 2}))
    with pytest.raises(CheckpointError, match="damaged"):
        Signature.from_json("[]")


@pytest.mark.parametrize("way", ["save_parameters", "collect_params", "export"])
def test_parameters_that_mxnet_saved_again(way, tmp_path):
    symbol, params = map(str, convert(normalised()).save(tmp_path / "m"))
    net = mx.gluon.SymbolBlock.imports(symbol, ["x"], params)
    tuned = convert(normalised(seed=7))
    for name, array in (tuned.arg_params | tuned.aux_params).items():
        net.collect_params()[name].set_data(array)
    feed = {"x": weights(2, 3, 2, 2)}
    if way == "export":
        net(mx.nd.array(feed["x"]))
        net.export(str(tmp_path / "other"))
        (tmp_path / "other-0000.params").replace(params)
    else:
        (net.save_parameters if way == "save_parameters" else net.collect_params().save)(params)
    assert read_checkpoint(tmp_path / "m").aux_params.keys() == tuned.aux_params.keys()
    assert_close(load(tmp_path / "m").run(feed), run_onnxruntime(normalised(seed=7), feed))


def test_a_symbol_that_mxnet_saved_again_has_no_signature(tmp_path):
    symbol, _ = map(str, convert(normalised()).save(tmp_path / "m"))
    mx.sym.load(symbol).save(symbol)
    with pytest.raises(CheckpointError, match="no ONNX signature.*Keep the symbol file"):
        read_checkpoint(tmp_path / "m")


def test_parameters_of_another_model(tmp_path):
    checkpoint = convert(normalised())
    dataclasses.replace(convert(small_vocoder()), symbol_json=checkpoint.symbol_json).save(tmp_path / "m")
    with pytest.raises(CheckpointError, match="does not belong to.*only one of them"):
        read_checkpoint(tmp_path / "m")
    checkpoint.arg_params["bn_g"] = weights(4)
    checkpoint.save(tmp_path / "m")
    with pytest.raises(CheckpointError, match=r"'bn_g' is float32 \(4,\), not float32 \(3,\)"):
        read_checkpoint(tmp_path / "m")


@pytest.mark.parametrize("index", [0, 1])
def test_a_truncated_or_missing_file_is_named(index, tmp_path):
    path = convert(normalised()).save(tmp_path / "m")[index]
    data = path.read_bytes().rstrip(b"\n")
    for end in range(0, len(data), 3):
        path.write_bytes(data[:end])
        with pytest.raises(CheckpointError, match=f"{path.name}' is damaged"):
            read_checkpoint(tmp_path / "m")
    path.unlink()
    with pytest.raises(CheckpointError, match=f"{path.name}': No such file"):
        read_checkpoint(tmp_path / "m")


@pytest.mark.parametrize("array", [np.float32(1), np.zeros(0, np.float32), np.zeros(2, np.uint16)])
def test_an_array_that_mxnet_cannot_hold_writes_nothing(array, tmp_path):
    checkpoint = convert(normalised())
    checkpoint.arg_params["odd"] = array
    with pytest.raises(CheckpointError, match="cannot store 'arg:odd'"):
        checkpoint.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())
