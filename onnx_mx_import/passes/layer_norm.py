"""Recognises a layer normalisation over the last axis in the steps that older opsets spell it with."""

from __future__ import annotations

import numpy as np

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core.builder import Builder
from op_translations.core.values import Node, Tensor

from .editing import Readers, apply, either_way, private, rewrite
from .polynomials import polynomial


def recognise_layer_norms(graph: SymbolGraph) -> None:
    rewrite(graph, {"broadcast_div": _normalised, "broadcast_mul": _scaled, "broadcast_add": _shifted})


def _normalised(b: Builder, readers: Readers, divide: Node) -> Tensor | None:
    """(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon)"""
    centred, deviation = divide.inputs
    x = _centred_from(centred)
    if x is None or deviation.node is None or deviation.op != "sqrt" or not isinstance(size := x.shape[-1], int):
        return None
    raised = deviation.node.inputs[0].node
    if raised is None or raised.op != "_plus_scalar" or raised.attrs["scalar"] <= 0:
        return None
    squares = _mean_of(raised.inputs[0])
    if squares is None:
        return None
    base, coefficients = polynomial(squares)
    if _centred_from(base) is not x or coefficients.tolist() != [0, 0, 1]:
        return None
    scale, shift = (b.constant(np.full(size, value, x.dtype)) for value in (1, 0))
    return apply(b, "LayerNorm", x, scale, shift, axis=-1, eps=raised.attrs["scalar"])


def _scaled(b: Builder, readers: Readers, multiply: Node) -> Tensor | None:
    for y, scale in either_way(multiply):
        if (norm := _norm_before(readers, y, scale)) and _is_all(norm.inputs[1], 1):
            return apply(b, "LayerNorm", norm.inputs[0], scale, norm.inputs[2], **norm.attrs)
    return None


def _shifted(b: Builder, readers: Readers, add: Node) -> Tensor | None:
    for y, shift in either_way(add):
        if norm := _norm_before(readers, y, shift):
            return apply(b, "LayerNorm", norm.inputs[0], norm.inputs[1], shift, **norm.attrs)
    return None


def _norm_before(readers: Readers, y: Tensor, vector: Tensor) -> Node | None:
    """The normalisation behind `y`, if it has no shift yet and can take the vector."""
    norm = private(readers, y, "LayerNorm")
    fits = norm and norm.attrs.get("axis") in (-1, y.rank - 1) and vector.shape == y.shape[-1:] and not vector.varies
    return norm if norm and fits and _is_all(norm.inputs[2], 0) else None


def _is_all(x: Tensor, value: float) -> bool:
    return x.value is not None and not x.is_weight and bool((x.value == value).all())


def _centred_from(centred: Tensor) -> Tensor | None:
    if centred.node is None or centred.op != "broadcast_sub":
        return None
    x, mean = centred.node.inputs
    return x if _mean_of(mean) is x else None


def _mean_of(mean: Tensor) -> Tensor | None:
    if mean.node is None or mean.op != "mean" or not mean.node.attrs["keepdims"]:
        return None
    return mean.node.inputs[0] if tuple(mean.node.attrs["axis"]) == (mean.rank - 1,) else None
