"""Recognises both forms of GELU, whose `erf` and `tanh` MXNet computes one value at a time."""

from __future__ import annotations

import math

import numpy as np

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core.builder import Builder
from op_translations.core.values import Node, Tensor

from .editing import Readers, apply, rewrite
from .polynomials import factors, polynomial

ROUNDING = 1e-6  # of a float32 constant


def recognise_gelus(graph: SymbolGraph) -> None:
    rewrite(graph, dict.fromkeys(("broadcast_mul", "_mul_scalar", "_div_scalar"), _gelu))


def _gelu(b: Builder, readers: Readers, node: Node) -> Tensor | None:
    """x / 2 * (1 + f(p(x))), where f is erf or tanh and p is a polynomial."""
    for gate in factors(node.outputs[0])[1]:
        if gate.node is None or gate.op != "_plus_scalar" or gate.node.attrs["scalar"] != 1:
            continue
        curve = gate.node.inputs[0].node
        if curve is None or curve.op not in ("erf", "tanh"):
            continue
        x, coefficients = polynomial(curve.inputs[0])
        number, tensors = factors(node.outputs[0], x)
        if number != 0.5 or len(tensors) != 2 or set(tensors) != {x, gate}:
            continue
        if curve.op == "erf" and len(coefficients) == 2 and np.allclose(coefficients, [0, math.sqrt(0.5)], ROUNDING, 0):
            return apply(b, "LeakyReLU", x, act_type="gelu")
        if curve.op == "tanh" and len(coefficients) == 4 and not coefficients[::2].any():
            # (1 + tanh(u)) / 2 = sigmoid(2 * u)
            slope = apply(b, "_contrib_quadratic", x, a=2 * float(coefficients[3]), b=0, c=2 * float(coefficients[1]))
            return x * apply(b, "Activation", x * slope, act_type="sigmoid")
    return None
