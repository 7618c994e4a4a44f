"""Puts MXNet's run-time errors into the model's terms."""

from __future__ import annotations

import json
import re


def explain(error: str, symbol_json: str) -> str:
    # See op_translations.core.checks.guard.
    for number in re.findall(r"index (\d{7,}) is out", error):
        if check := re.search(rf'"__check__":\s*"{number} ((?:[^"\\]|\\.)*)"', symbol_json):
            reason = json.loads(f'"{check[1]}"')
            return f"The run stopped at {reason}. Check the values of the inputs."
    lines = [line.strip() for line in error.splitlines() if line.strip()]
    cause = " ".join(line for line in lines if not line.startswith(("Traceback", "File ", "[bt]", "Stack trace")))
    return f"MXNet stopped: {cause} Check that onnxruntime runs the model on these inputs."
