"""What the command's exit status means."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    MISMATCH = 1
    USAGE = 2
    INVALID_MODEL = 3
    UNSUPPORTED = 4
    CANNOT_WRITE = 5
    INCONCLUSIVE = 6
    INTERNAL = 70
    INTERRUPTED = 130


MEANINGS = {
    Exit.OK: "success",
    Exit.MISMATCH: "--verify found a mismatch",
    Exit.USAGE: "wrong options or inputs",
    Exit.INVALID_MODEL: "the file is not a valid ONNX model",
    Exit.UNSUPPORTED: "the model is unsupported, or past a limit",
    Exit.CANNOT_WRITE: "the checkpoint cannot be written",
    Exit.INCONCLUSIVE: "--verify cannot judge",
    Exit.INTERNAL: "a fault in onnx2mx",
    Exit.INTERRUPTED: "interrupted",
}
