import json
import re
import subprocess
import sys

import pytest

from onnx_mx_import import Error, import_model
from onnx_mx_import.cli.exit_codes import Exit
from op_translations.core.errors import UnsupportedError
from tests.support.bad_files import UNCONVERTIBLE, UNREADABLE

BAD_FILES = UNREADABLE | UNCONVERTIBLE
UNDER_A_MEMORY_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
from onnx_mx_import.cli import main
for path in sys.argv[1:]:
    main([path, "-o", "out", "--json"])
"""


def test_each_gets_its_cause_and_leaves_earlier_files_whole(onnx2mx, files, tmp_path):
    onnx2mx("vocoder.onnx", "-o", "out")
    before, paths = files(), []
    for name, bad in BAD_FILES.items():
        (tmp_path / name).mkdir()
        paths.append(bad.make(tmp_path / name))
    command = [sys.executable, "-c", UNDER_A_MEMORY_CAP, *paths]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert "Traceback" not in result.stderr and files() == before
    for (name, bad), answer in zip(BAD_FILES.items(), map(json.loads, result.stdout.splitlines()), strict=True):
        assert answer["exit_code"] == (Exit.UNSUPPORTED if bad.error is UnsupportedError else Exit.INVALID_MODEL), name
        assert re.search(bad.cause, answer["error"]["message"]), name


@pytest.mark.parametrize("name", BAD_FILES)
def test_the_api_raises_one_family(name, tmp_path):
    with pytest.raises(Error):
        import_model(BAD_FILES[name].make(tmp_path))
