"""The command's text, JSON and progress line."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterable
from typing import Any, TextIO

from onnx_mx_import.text import printable

_REDRAW_SECONDS = 0.1


class Console:
    """Says each result twice: as lines for people, at once, and as fields of the one object that --json prints."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._fields: dict[str, Any] = {}
        self._status_shown = False
        self._drawn_at = -_REDRAW_SECONDS

    def result(self, lines: Iterable[str], **fields: Any) -> None:
        self._fields |= fields
        if not self._as_json:
            self._write(sys.stdout, lines)

    def error(self, kind: str, message: str) -> None:
        self._fields["error"] = {"type": kind, "message": message}
        self._write(sys.stderr, f"onnx2mx: error: {message}".split("\n"))

    def finish(self, exit_code: int) -> None:
        self._write(sys.stdout, [json.dumps({"exit_code": exit_code, **self._fields})] if self._as_json else [])

    def status(self, text: str) -> None:
        """Shows what is going on, on a terminal, until the next output."""
        if sys.stderr.isatty():
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
            self._status_shown = bool(text)

    def progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
            self._drawn_at = time.monotonic()
            self.status(f"Converting: node {done} of {total}")

    def _write(self, stream: TextIO, lines: Iterable[str]) -> None:
        if self._status_shown:
            self.status("")
        text = "".join(f"{printable(line)}\n" for line in lines)
        encoding = stream.encoding or "utf-8"
        try:
            print(text.encode(encoding, "backslashreplace").decode(encoding), end="", file=stream, flush=True)
        except BrokenPipeError:  # the reader has seen enough, as `head` does; the exit status still counts
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
