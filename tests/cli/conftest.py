import json
from dataclasses import dataclass

import pytest

from onnx_mx_import.cli import main
from tests.support.text_models import save, small_vocoder


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def onnx2mx(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder that holds vocoder.onnx."""
    monkeypatch.chdir(tmp_path)
    save(small_vocoder(), tmp_path / "vocoder.onnx")

    def run(*arguments):
        capfd.readouterr()
        return Result(main(list(map(str, arguments))), *capfd.readouterr())

    return run


@pytest.fixture
def files(tmp_path):
    """The folder's files as they are now."""
    return lambda: {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
