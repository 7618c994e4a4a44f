"""The steps of a verification, and its verdict."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from onnx_mx_import import api
from onnx_mx_import.checkpoint import Checkpoint, Signature, read_checkpoint
from onnx_mx_import.loading import Model, load_model
from onnx_mx_import.loading.file import ModelFile, ProtoSource, open_model
from onnx_mx_import.runner.feeds import check_feeds
from onnx_mx_import.verification.given_inputs import Inputs, given_inputs
from onnx_mx_import.verification.judging import Tolerance
from onnx_mx_import.verification.layers import Layers
from onnx_mx_import.verification.made_inputs import made_inputs
from onnx_mx_import.verification.reference import Feed, Refusal
from onnx_mx_import.verification.report import Comparison, Report
from onnx_mx_import.verification.trial import Subject, Trial, try_inputs
from op_translations.core.errors import RunError, UsageError

_FLOAT32 = Tolerance(always=1e-4, if_rounding=1e-3)
_HALF = Tolerance(always=1e-2, if_rounding=5e-2)
_VERIFY_A_PART = "Verify the part of the model before that, with --outputs (outputs=)."
_OWN_INPUTS = "your own inputs (--inputs FILE.npz, or inputs=)"


def verify(
    model: ProtoSource | ModelFile,
    inputs: Inputs | None = None,
    *,
    checkpoint: Checkpoint | str | os.PathLike | None = None,
    tensors: bool = False,
    tolerance: float | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **options: Any,
) -> Report:
    """Runs a model in MXNet and in onnxruntime, and reports whether they agree.

    inputs: a dict of arrays by input name, an .npz path, or a list of these. By default, valid ones are made.
    checkpoint: the prefix of saved files, or a Checkpoint, to run. By default the model is converted.
    tensors: also compare every inner tensor, and list them in the report.
    tolerance: the largest error that passes, as a share of each output's peak.
    progress: is told each step, in words.
    options: those of `convert`. With `checkpoint`, give the ones that made it.
    """
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise UsageError(f"The tolerance is {tolerance}. Give a share of the output's peak, such as 1e-4.")
    feeds = None if inputs is None else given_inputs(inputs)
    progress("loading")
    file = open_model(model)
    loaded = load_model(file)
    if checkpoint is None:
        checkpoint = api.convert(loaded, **options)
    elif not isinstance(checkpoint, Checkpoint):
        checkpoint = read_checkpoint(checkpoint)
    signature = checkpoint.signature
    feeds = feeds and [check_feeds(signature.inputs, feed) for feed in feeds]
    limits = _default_tolerance(loaded, signature, options) if tolerance is None else Tolerance(tolerance, tolerance)
    subject = Subject(file, loaded, options, limits, progress)
    try:
        trials = _run_trials(subject, checkpoint, feeds)
    except (RunError, Refusal) as obstacle:  # the former says that MXNet is missing
        return Report("inconclusive", " ".join(str(obstacle).split()), limits.always)
    del checkpoint  # the search for a mismatch makes its own

    report = Report("inconclusive", "", limits.always, [trial.run for trial in trials])
    _conclude(report, subject, trials, tensors)
    dynamic = any(isinstance(dim, str) for port in signature.inputs for dim in port.shape)
    if report and dynamic and all(run.input_shapes == report.runs[0].input_shapes for run in report.runs):
        report.notes.append(f"The model has dynamic dims and ran at one size. To try more, give {_OWN_INPUTS}.")
    return report


def _run_trials(subject: Subject, checkpoint: Checkpoint, feeds: Sequence[Feed] | None) -> list[Trial]:
    runner, signature = api.load(checkpoint), checkpoint.signature
    trials: list[Trial] = []
    obstacle = "onnxruntime cannot load the model, so there is nothing to compare with"
    try:
        reference = subject.reference([port.name for port in signature.outputs])
        obstacle = "onnxruntime refuses the inputs" if feeds else f"No valid inputs were found; give {_OWN_INPUTS}"
        for feed in feeds or made_inputs(subject.model, signature.inputs, reference):
            subject.progress(f"run {len(trials) + 1}")
            trials.append(try_inputs(subject, reference, runner, feed))
            hopeless = not feeds and not trials[-1].has("pass")  # the user's next inputs may silence the noise
            if hopeless or trials[-1].has("mismatch"):
                break
    except Refusal as refusal:
        raise Refusal(f"{obstacle}. Its reason: {refusal}") from refusal
    return trials


def _default_tolerance(model: Model, signature: Signature, options: dict[str, Any]) -> Tolerance:
    dtypes = {array.dtype.name for array in model.graph.initializers.values()}
    dtypes |= {port.dtype for port in signature.inputs + signature.outputs} | {options.get("precision", "float32")}
    return _HALF if dtypes & {"float16", "bfloat16"} else _FLOAT32


def _conclude(report: Report, subject: Subject, trials: list[Trial], list_tensors: bool) -> None:
    worst = (trial for status in ("mismatch", "inconclusive") for trial in trials if trial.has(status))
    focus = next(worst, trials[0])
    report.waveforms = (focus if focus.has("mismatch") else trials[-1]).waveforms
    layers = Layers(subject, focus)
    rows: Iterable[Comparison] = layers.each()
    if list_tensors:
        rows = report.tensors = list(rows)

    if focus.has("mismatch"):
        report.status = "mismatch"
        report.reason = "MXNet stops with an error." if focus.stopped else "MXNet and onnxruntime differ."
        report.first_divergence = _locate(rows, layers, focus, report.notes)
        if report.first_divergence.status == "inconclusive":
            report.status = "inconclusive"
            report.reason = f"The outputs differ a little, after a value is quantised the other way. {_VERIFY_A_PART}"
    elif all(trial.blank for trial in trials):
        report.reason = (
            "These inputs prove nothing: the outputs are empty or NaN in onnxruntime too. Give other inputs."
        )
    elif not focus.has("inconclusive"):
        errors = [row.error or 0 for run in report.runs for row in run.outputs]
        report.status = "pass"
        report.reason = f"MXNet matches onnxruntime; the largest error is {max(errors):.1e} of an output's peak."
        if not subject.random.isdisjoint(row.tensor for row in focus.run.outputs):
            report.notes.append("The model has random operators. On these inputs they do not affect the outputs.")
    else:
        _explain_doubt(report, rows, focus, subject.judge.tolerance)


def _locate(rows: Iterable[Comparison], layers: Layers, focus: Trial, notes: list[str]) -> Comparison:
    # A step of quantisation, the one infinite error that is no mismatch, can explain only a small difference.
    slight = all((row.error or 0) <= _HALF.if_rounding for row in focus.run.outputs)
    if first := next((row for row in rows if row.status == "mismatch" or (slight and row.error == math.inf)), None):
        return first
    if first := layers.first_by_cutting():
        notes.append(
            "Each tensor agrees when all are made outputs, so the fault is in how nodes are combined. "
            "Try --no-optimize (optimize=False)."
        )
        return first
    notes.append("No tensor differs in a fresh conversion. The checkpoint may be from another model or other options.")
    return next(row for row in focus.run.outputs if row.status == "mismatch")


def _explain_doubt(report: Report, rows: Iterable[Comparison], focus: Trial, tolerance: Tolerance) -> None:
    """The outputs are random or unstable. The tensors that lead up to that point can still be judged."""
    agree = 0
    for row in rows:
        # No output bears a fault out here, so it takes a clear one: inner tensors round more coarsely than outputs.
        if (row.error or 0) > tolerance.if_rounding:
            report.first_divergence = row
            break
        agree += row.error is not None
    if report.first_divergence and report.first_divergence.status == "mismatch":
        report.status = "mismatch"
        report.reason = "The outputs cannot be compared, but MXNet and onnxruntime differ on an inner tensor."
        return
    if focus.repeats:
        report.reason = (
            f"On these inputs, rounding alone moves the outputs by more than the tolerance. {_VERIFY_A_PART}"
        )
    else:
        report.reason = (
            "The outputs depend on random operators, so they cannot be compared. "
            f"If an input scales the noise, set it to 0 in {_OWN_INPUTS}."
        )
    report.notes.append(f"Up to there, {agree} inner tensors agree.")
