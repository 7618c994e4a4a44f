"""Reads elementwise arithmetic as a polynomial or a product, however an exporter has ordered it."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import polynomial as algebra

from op_translations.core.values import Tensor

DEPTH = 6  # enough for the formulas sought; keeps a long chain from costing more


def polynomial(y: Tensor, depth: int = DEPTH) -> tuple[Tensor, np.ndarray]:
    """A tensor x and coefficients c, such that y = c[0] + c[1] * x + c[2] * x**2 + ..."""
    itself = y, np.array([0.0, 1.0])
    if y.node is None or not depth:
        return itself
    op, number = y.op, y.node.attrs.get("scalar", 0)
    if op in ("broadcast_add", "broadcast_mul"):
        (x, left), (other, right) = (polynomial(z, depth - 1) for z in y.node.inputs)
        return (
            (x, (algebra.polyadd if op == "broadcast_add" else algebra.polymul)(left, right)) if x is other else itself
        )
    if op == "square" or (op == "_power_scalar" and number in (2, 3)):
        x, inner = polynomial(y.node.inputs[0], depth - 1)
        return x, algebra.polypow(inner, int(number or 2))
    if op == "_plus_scalar" or scale_of(y):
        x, inner = polynomial(y.node.inputs[0], depth - 1)
        return x, algebra.polyadd(inner, [number]) if op == "_plus_scalar" else inner * scale_of(y)
    return itself


def factors(y: Tensor, stop: Tensor | None = None, depth: int = DEPTH // 2) -> tuple[float, list[Tensor]]:
    """A number and tensors whose product is y. `stop` is not taken apart."""
    if y.node and depth and y is not stop:
        if scale_of(y):
            number, tensors = factors(y.node.inputs[0], stop, depth - 1)
            return number * scale_of(y), tensors
        if y.op == "broadcast_mul":
            (left, these), (right, those) = (factors(z, stop, depth - 1) for z in y.node.inputs)
            return left * right, these + those
    return 1.0, [y]


def scale_of(y: Tensor) -> float:
    """The number by which y's node multiplies its input; 0 if it does something else."""
    number = y.node.attrs["scalar"] if y.node and y.op in ("_mul_scalar", "_div_scalar") else 0
    return 1 / number if number and y.op == "_div_scalar" else number
