import io
from pathlib import Path

import onnx
import pytest

from onnx_mx_import.loading import load_model
from op_translations.core.errors import InvalidModelError, UnsupportedError, UsageError
from tests.support.bad_files import UNREADABLE, nested_ifs
from tests.support.text_models import move_out, save, small_vocoder


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_bad_file_is_refused_with_its_cause(name, tmp_path):
    bad = UNREADABLE[name]
    with pytest.raises(bad.error, match=bad.cause):
        load_model(bad.make(tmp_path))


@pytest.mark.parametrize("name", [name for name, bad in UNREADABLE.items() if "outside" in bad.cause])
def test_data_outside_the_folder_is_never_opened(name, tmp_path, monkeypatch):
    path = UNREADABLE[name].make(tmp_path)
    opened, real_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda self, *args: opened.append(self) or real_open(self, *args))
    with pytest.raises(InvalidModelError):
        load_model(path)
    assert opened == [path]


def test_every_truncation_is_refused_or_whole():
    model = small_vocoder()
    del model.opset_import[1:]
    data = model.SerializeToString()
    for end in range(len(data)):
        with pytest.raises(InvalidModelError):
            load_model(io.BytesIO(data[:end]))


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: io.BytesIO(model.SerializeToString())])
def test_external_data_needs_a_path(wrap):
    model = small_vocoder()
    move_out(model, "w.bin")
    with pytest.raises(InvalidModelError, match="'w.bin'.* not loaded.*Pass the model's path"):
        load_model(wrap(model))


@pytest.mark.parametrize(("key", "value"), [("offset", "-4"), ("offset", "x"), ("length", "4"), ("location", "")])
def test_bad_external_entries(key, value, tmp_path):
    model = small_vocoder()
    (tmp_path / "w.bin").write_bytes(move_out(model, "w.bin"))
    model.graph.initializer[0].external_data.add(key=key, value=value)
    with pytest.raises(InvalidModelError, match="tensor 'w1'"):
        load_model(save(model, tmp_path / "model.onnx"))


def test_a_proto_in_memory_has_the_same_depth_limit():
    with pytest.raises(UnsupportedError, match="nested"):
        load_model(nested_ifs(2000))


def test_what_is_no_model_at_all(tmp_path):
    with pytest.raises(UsageError, match="io.BytesIO"):
        load_model(small_vocoder().SerializeToString())
    with pytest.raises(InvalidModelError, match="no graph"):
        load_model(onnx.ModelProto())
    with save(small_vocoder(), tmp_path / "model.onnx").open() as text, pytest.raises(UsageError, match="'rb'"):
        load_model(text)
