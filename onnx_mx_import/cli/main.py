"""Runs the command, and turns every way that it can end into a message and an exit status."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sequence

from onnx_mx_import.cli.arguments import ArgumentError, parse_arguments
from onnx_mx_import.cli.console import Console
from onnx_mx_import.cli.exit_codes import Exit

_EXITS = {
    "UsageError": Exit.USAGE,
    "InvalidModelError": Exit.INVALID_MODEL,
    "UnsupportedError": Exit.UNSUPPORTED,
    "CheckpointError": Exit.CANNOT_WRITE,
    "RunError": Exit.INCONCLUSIVE,
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    console = Console(as_json="--json" in argv)
    try:
        arguments = parse_arguments(argv)
        from onnx_mx_import.cli.commands import run  # imports onnx and NumPy, which --help must not wait for

        code = run(arguments, console)
    except ArgumentError as error:
        code = Exit.USAGE
        console.error("UsageError", str(error))
    except KeyboardInterrupt:
        code = Exit.INTERRUPTED
        console.error("Interrupted", "Interrupted. No checkpoint is left half written.")
    except MemoryError:
        code = Exit.UNSUPPORTED
        console.error("UnsupportedError", "Out of memory. Converting needs about 2.5 times the size of the weights.")
    except Exception as error:
        kind = next((base.__name__ for base in type(error).__mro__ if base.__name__ in _EXITS), "InternalError")
        code = _EXITS.get(kind, Exit.INTERNAL)
        report = f"This is a fault in onnx2mx. Please report it, with the model if you can.\n{traceback.format_exc()}"
        console.error(kind, report if code == Exit.INTERNAL else str(error))
    console.finish(code.value)
    return code.value
