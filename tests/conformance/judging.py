"""Runs a case. It is right, or refused with a reason; anything else raises."""

import re
import tempfile
from pathlib import Path

import numpy as np

import onnx_mx_import
from tests.support import stock_runner


def assert_matches(case, outputs):
    assert len(outputs) == len(case.expected)
    for got, want in zip(outputs, case.expected):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if case.is_random:
            continue
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=case.rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(got, want)


def run_loaded(case):
    assert_matches(case, onnx_mx_import.load(case.model).run(case.feeds))


def convert_dynamic(case, pinned=frozenset()):
    """With every dim dynamic, except those that a refusal asks to pin, such as a kernel's size."""
    try:
        return onnx_mx_import.convert(case.with_dynamic_dims(pinned).model)
    except onnx_mx_import.UnsupportedError as error:
        if not (wanted := set(re.findall(r"dim_\w+", error.reason.partition("must be fixed")[2]))):
            raise
    return convert_dynamic(case, pinned | wanted)


def run_dynamic(case):
    """From saved files, through MXNet's own loaders. Gives the reason why Module cannot run it, if there is one."""
    checkpoint = convert_dynamic(case)
    signature = checkpoint.signature
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder) / "model"
        checkpoint.save(prefix)
        if not any(port.variable for port in signature.inputs):  # Gluon and Module both need an input
            assert_matches(case, onnx_mx_import.load(prefix).run(case.feeds))
            return None
        for way in ("gluon",) if signature.dynamic_cause else ("gluon", "module"):
            assert_matches(case, stock_runner(prefix, signature, way)(case.feeds))
    return signature.dynamic_cause


def refusals(run, cases):
    """The reason for each case that is refused, by name. `run` must find all the others right."""
    reasons, failures = {}, []
    for case in cases:
        try:
            run(case)
        except onnx_mx_import.UnsupportedError as error:
            assert error.remedy, case.name
            reasons[case.name] = error.reason
        except Exception as error:
            failures.append(f"{case.name}: {error!r:.400}")
    assert not failures, "\n".join(failures)
    return reasons
