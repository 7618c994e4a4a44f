"""Follows docs/adding-an-operator.md, in processes of their own so that the registry here stays as it is."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import onnx_mx_import
from op_translations import ENTRY_POINT_GROUP
from tests.support import make_model

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-an-operator.md").read_text()
SNAKE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[0]
X = np.float32([[0.5, -1, 2]])


@pytest.fixture
def convert_with(tmp_path):
    """Runs onnx2mx on one node, beside an installed package whose entry point is the given source."""

    def convert(source, node, constants=None):
        (tmp_path / "plugin.py").write_text(source)
        metadata = tmp_path / "plugin-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[{ENTRY_POINT_GROUP}]\nplugin = plugin\n")
        onnx.save(make_model([node], {"x": ("float32", ["n", 3])}, ["y"], constants), tmp_path / "model.onnx")
        command = [sys.executable, "-c", "from onnx_mx_import.cli import main; raise SystemExit(main())", "model.onnx"]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)

    return convert


def test_onnx2mx_finds_an_entry_point(convert_with, tmp_path):
    assert f'"{ENTRY_POINT_GROUP}"' in PAGE
    result = convert_with(SNAKE, helper.make_node("Snake", ["x"], ["y"], domain="com.example", alpha=2.0))
    assert result.returncode == 0, result.stderr
    (y,) = onnx_mx_import.load(tmp_path / "model").run({"x": X})
    np.testing.assert_allclose(y, X + np.sin(2 * X) ** 2 / 2, rtol=1e-6)


def test_a_translation_replaces_built_in_ones_of_later_opsets(convert_with, tmp_path):
    source = "from onnx_mx_import import translates\ntranslates('Pad')(lambda b, x, pads: -x)"
    result = convert_with(source, helper.make_node("Pad", ["x", "pads"], ["y"]), {"pads": [0] * 4})
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(onnx_mx_import.load(tmp_path / "model").run({"x": X}), [-X])


def test_a_broken_package_is_named(convert_with):
    result = convert_with("import no_such_module", helper.make_node("Relu", ["x"], ["y"]))
    assert result.returncode and "'plugin' cannot be loaded" in result.stderr and "Traceback" not in result.stderr
