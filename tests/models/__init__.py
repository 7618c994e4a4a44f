"""Torch models for parity tests (CASES) and, at their published sizes, for benchmarks (FULL_CASES).

case = CASES["melgan"]
path = export(case, "dynamo", folder)
inputs = case.inputs(batch=2, length=13)
expected = run_torch(case.build(), inputs)
"""

from .case import EXPORTERS, Case, run_torch
from .catalog import CASES, FULL_CASES
from .exporting import export

__all__ = ["CASES", "EXPORTERS", "FULL_CASES", "Case", "export", "run_torch"]
