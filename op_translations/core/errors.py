"""The one family of errors that users catch."""


class Error(Exception):
    """Base of every error that this project raises on purpose."""

    names_its_node = False


class InvalidModelError(Error):
    """The file or graph is not a valid ONNX model."""


class UnsupportedError(Error):
    """The model is valid, but stock MXNet cannot express it or it is past a stated limit."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(f"{reason}\nRemedy: {remedy}" if remedy else reason)
        self.reason = reason
        self.remedy = remedy


class UsageError(Error, ValueError):
    """An option or a run's input does not fit the model."""


class CheckpointError(Error):
    """A checkpoint cannot be written or read."""


class RunError(Error):
    """MXNet is missing, or it stopped while running the model."""
