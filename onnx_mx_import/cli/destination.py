"""Where the command writes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from op_translations.core.errors import UsageError


def choose_prefix(model: str, given: str | None) -> str:
    """The current folder is the default, since the model's own may be a cache or read-only."""
    if given and os.path.basename(given) not in ("", ".", ".."):
        return given
    return os.path.join(given or "", Path(model).stem)


def refuse_overwriting(sources: Iterable[str | Path], targets: Iterable[str | Path]) -> None:
    """A model may have any name, that of an output file included."""
    taken = [Path(source) for source in sources]
    for target in map(Path, targets):
        for other in taken:
            same_name = os.path.realpath(target) == os.path.realpath(other)
            if same_name or (os.path.exists(target) and os.path.exists(other) and target.samefile(other)):
                raise UsageError(f"Writing {str(target)!r} would overwrite {str(other)!r}. Choose another name.")
        taken.append(target)
