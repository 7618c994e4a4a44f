"""Puts constants out of an optimiser's reach.

A stock SymbolBlock trains every argument, whatever its attributes say, and weight decay needs no gradient. Only
auxiliary states are safe, and only BatchNorm declares them. So the constants become the mean of a BatchNorm that hands
them on unchanged.
"""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from onnx_mx_import.symbol_graph import SymbolGraph, redirect
from op_translations.core import Builder, Tensor
from op_translations.core.arithmetic import as_number
from op_translations.core.dtypes import FLOAT32, FLOAT64
from op_translations.core.emitter import identity
from op_translations.core.traversal import reads

_LARGEST_EXACT_INTEGER = 2**53


def freeze_constants(graph: SymbolGraph) -> None:
    b, nodes = graph.b, graph.nodes()
    statistics = {x for node in nodes if node.op == "BatchNorm" for x in node.inputs[3:]}
    constants = [x for node in nodes for x in reads(node) if not x.node and not x.is_weight and x not in statistics]
    frozen: dict[Hashable, Tensor] = {}
    packs: dict[np.dtype, list[Tensor]] = {FLOAT32: [], FLOAT64: []}
    for key, x in {identity(x): x for x in constants}.items():
        value = _value(x)
        number = as_number(b.constant(value.flat[0]))
        if number is not None and value.dtype.kind != "b" and (value == value.flat[0]).all():
            attrs = {"shape": x.shape or (1,), "dtype": value.dtype.name, "value": number}
            frozen[key] = b.node("_full", [], [(x.shape, x.dtype)], attrs).outputs[0]
        elif value.dtype.kind == "f" or np.abs(value.astype(FLOAT64)).max() < _LARGEST_EXACT_INTEGER:
            packs[FLOAT32 if value.dtype == FLOAT32 else FLOAT64].append(x)
    for dtype, pack in packs.items():
        if pack:
            frozen |= zip(map(identity, pack), _as_state(b, pack, dtype))
    replaced = {x: frozen[identity(x)] for x in constants if identity(x) in frozen}
    for node in nodes:
        redirect(node, replaced)


def _value(x: Tensor) -> np.ndarray:
    assert x.value is not None
    return x.value


def _as_state(b: Builder, pack: list[Tensor], dtype: np.dtype) -> list[Tensor]:
    mean = b.constant(np.concatenate([_value(x).ravel().astype(dtype) for x in pack]))
    variance = b.constant(np.ones(_value(mean).size, dtype))
    mean.name, variance.name = f"{dtype}_constants", f"{dtype}_ones"

    def filled(shape: tuple, value: int) -> Tensor:
        return b.node("_full", [], [(shape, dtype)], {"shape": shape, "dtype": dtype.name, "value": value}).outputs[0]

    inputs = [filled((1, *mean.shape), 0), filled(mean.shape, -1), filled(mean.shape, 0), mean, variance]
    values = b.op("BlockGrad", [b.op("BatchNorm", inputs, eps=1e-30, fix_gamma=False, use_global_stats=True)])
    results, start = [], 0
    for x in pack:
        part = b.reshape(b.narrow(values, 1, start, x.size), x.shape)
        results.append(b.node("Cast", [part], [(x.shape, x.dtype)], {"dtype": _value(x).dtype.name}).outputs[0])
        start += _value(x).size
    return results
