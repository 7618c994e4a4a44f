"""The command's work: check a model, or convert, save and verify it."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from onnx_mx_import.api import convert
from onnx_mx_import.checkpoint import Checkpoint, Signature, checkpoint_paths, save_checkpoint
from onnx_mx_import.cli import summary
from onnx_mx_import.cli.console import Console
from onnx_mx_import.cli.destination import choose_prefix, refuse_overwriting
from onnx_mx_import.cli.exit_codes import Exit
from onnx_mx_import.loading import Model, load_model
from onnx_mx_import.loading.file import open_model
from onnx_mx_import.walker import unsupported_operators
from op_translations.core.errors import Error, UnsupportedError

_VERDICTS = {"pass": Exit.OK, "mismatch": Exit.MISMATCH, "inconclusive": Exit.INCONCLUSIVE}


def run(arguments: Namespace, console: Console) -> Exit:
    console.status("Reading the model")
    if arguments.check:
        _check(arguments, console)
        return Exit.OK
    prefix = choose_prefix(arguments.model, arguments.prefix)
    feeds = _prepare_verification(arguments) if arguments.verify else None
    signature = _convert_and_save(arguments, prefix, console)
    code = _verify(arguments, prefix, feeds, console) if arguments.verify else Exit.OK
    if code != Exit.MISMATCH:
        lines = summary.loading_code(signature, prefix, *checkpoint_paths(prefix))
        console.result(["", "Load it with:", *(f"    {line}" for line in lines)], code="\n".join(lines))
    return code


def _options(arguments: Namespace) -> dict[str, Any]:
    names = ("outputs", "optimize", "trainable", "precision")
    return {"input_shapes": dict(arguments.input_shape) or None} | {name: getattr(arguments, name) for name in names}


def _show(console: Console, *parts: tuple[Iterable[str], summary.Fields]) -> None:
    for lines, fields in parts:
        console.result(lines, **fields)


def _convert(model: Model, arguments: Namespace, console: Console) -> Checkpoint:
    checkpoint = convert(model, **_options(arguments), progress=console.progress)
    signature = checkpoint.signature
    _show(console, summary.ports_summary(signature.inputs, signature.outputs), summary.loaders_summary(checkpoint))
    return checkpoint


def _check(arguments: Namespace, console: Console) -> None:
    model = load_model(arguments.model)
    _show(console, summary.model_summary(arguments.model, model))
    try:
        _convert(model, arguments, console)
    except Error as error:
        _show(console, summary.ports_summary(model.graph.inputs, model.graph.outputs))
        unsupported = (unsupported_operators(model) or [error.reason]) if isinstance(error, UnsupportedError) else []
        console.result(["Runs in: no MXNet loader, as it does not convert"], loaders=[], unsupported=unsupported)
        raise
    console.result(["Everything is supported."], unsupported=[])


def _convert_and_save(arguments: Namespace, prefix: str, console: Console) -> Signature:
    model, sources = _read(arguments.model)
    targets = [*checkpoint_paths(prefix), *filter(None, [arguments.plot])]
    refuse_overwriting([*sources, *(arguments.inputs or [])], targets)
    _show(console, summary.model_summary(arguments.model, model))
    checkpoint = _convert(model, arguments, console)
    console.status("Writing the checkpoint")
    _show(console, summary.files_summary(checkpoint, *save_checkpoint(checkpoint, prefix)))
    return checkpoint.signature


def _read(path: str) -> tuple[Model, list[Path]]:
    """The model and the files that it is made of. The protobuf is freed on return."""
    file = open_model(path)
    return load_model(file), [Path(path), *file.external.files.values()]


def _prepare_verification(arguments: Namespace) -> list | None:
    """Reads the user's inputs, and fails on what can be known before the long work."""
    from onnx_mx_import.verification.given_inputs import given_inputs
    from onnx_mx_import.verification.plot import new_figure

    if arguments.plot:
        new_figure()
    return given_inputs(arguments.inputs) if arguments.inputs else None


def _verify(arguments: Namespace, prefix: str, feeds: list | None, console: Console) -> Exit:
    from onnx_mx_import.verification import verify  # imports onnxruntime

    report = verify(
        arguments.model,
        feeds,
        checkpoint=prefix,
        tensors=arguments.tensors or bool(arguments.plot),
        tolerance=arguments.tolerance,
        progress=lambda step: console.status(f"Verifying: {step}"),
        **_options(arguments),
    )
    console.result(["", *report.lines(tensors=arguments.tensors)], verification=report.to_dict())
    if arguments.plot and report.runs:
        report.plot(arguments.plot)
        console.result([f"Wrote {arguments.plot}"], plot_file=arguments.plot)
    elif arguments.plot:
        console.result(["Nothing was compared, so there is no plot."])
    return _VERDICTS[report.status]
