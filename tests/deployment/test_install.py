import shutil
import subprocess
import sys

import pytest

from tests.support.text_models import EXAMPLE_VOCODER, REPOSITORY


@pytest.mark.download
def test_a_built_wheel_works_outside_the_checkout(environment, tmp_path):
    def run(*command):
        subprocess.run(command, check=True, cwd=tmp_path)

    # Building in a copy keeps stale files of the checkout's build folder out of the wheel.
    shutil.copytree(REPOSITORY, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./source")
    programs = environment(*tmp_path.glob("*.whl"))
    run(programs / "onnx2mx", EXAMPLE_VOCODER, "--verify")
    # On Python 3.12, MXNet imports only after this package.
    for modules in ["onnx_mx_import, mxnet", "mxnet, onnx_mx_import"][: 1 if sys.version_info >= (3, 12) else 2]:
        run(programs / "python", "-c", f"import {modules}; onnx_mx_import.load('vocoder')")
