import subprocess
import venv

import pytest


@pytest.fixture
def environment(tmp_path):
    """Makes a virtual environment with the given packages, and returns its folder of programs."""

    def make(*requirements):
        venv.create(tmp_path / "venv", with_pip=True)
        subprocess.run([tmp_path / "venv" / "bin" / "pip", "install", "--quiet", *requirements], check=True)
        return tmp_path / "venv" / "bin"

    return make
