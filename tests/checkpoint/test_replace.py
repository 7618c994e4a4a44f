"""Old and new files are never mixed, wherever writing stops."""

import errno
import os

import pytest

from onnx_mx_import.checkpoint.replace import replace_together

NAMES = ("m-0000.params", "m-symbol.json")


def write(folder, content):
    replace_together({folder / name: lambda stream: stream.write(content) for name in NAMES})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("earlier", [True, False])
@pytest.mark.parametrize("after", [True, False])
def test_a_failure_at_any_step_leaves_the_folder_as_it_was(error, earlier, after, tmp_path, monkeypatch):
    if earlier:
        write(tmp_path, b"old")
    before = contents(tmp_path)

    def failing(function):
        def call(*args):
            nonlocal remaining
            remaining -= 1
            if remaining or after:
                function(*args)
            if not remaining:
                raise error

        return call

    monkeypatch.setattr(os, "fsync", failing(os.fsync))
    monkeypatch.setattr(os, "replace", failing(os.replace))
    for step in range(1, 7 if earlier else 5):
        remaining = step
        with pytest.raises(type(error)):
            write(tmp_path, b"new")
        assert contents(tmp_path) == before


def test_a_kill_at_any_step_leaves_no_mixed_pair(tmp_path, monkeypatch):
    write(tmp_path, b"old")
    states, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda *args: (replace(*args), states.append(contents(tmp_path))))
    write(tmp_path, b"new")
    for state in states:
        assert len({state[name] for name in NAMES if name in state}) <= 1
        assert list(state.values()).count(b"old") == 2
    assert contents(tmp_path) == dict.fromkeys(NAMES, b"new")


def test_a_link_is_replaced_and_its_target_left_alone(tmp_path):
    (tmp_path / "other").write_bytes(b"other")
    (tmp_path / NAMES[0]).symlink_to("other")
    write(tmp_path, b"new")
    assert contents(tmp_path) == dict.fromkeys(NAMES, b"new") | {"other": b"other"}


def test_a_folder_in_the_way_stays(tmp_path):
    (tmp_path / NAMES[1]).mkdir()
    with pytest.raises(IsADirectoryError):
        write(tmp_path, b"new")
    assert os.listdir(tmp_path) == [NAMES[1]]
