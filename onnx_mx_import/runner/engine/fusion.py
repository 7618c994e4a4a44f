"""Fuses convolutions with what follows them, in the forms that oneDNN computes right.

MXNet's own fusion drops results that have a second reader, so the engine makes the fused operators itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnx_mx_import.passes.fusion_safety import BARRIER

from .graph import Entry, Operator, extract, numbers, operators_behind, readers, redirect


def drop_barriers(outputs: Sequence[Entry]) -> list[Entry]:
    """Without MXNet's fusion, the `* 1` that keeps it from going wrong is only a copy. Gives the outputs."""
    return redirect(outputs, lambda entry: entry.source.inputs[0] if BARRIER in entry.source.attrs else entry)


def fuse(outputs: Sequence[Entry], may_fuse: Callable[[Operator], bool]) -> None:
    """Each convolution takes in a BatchNorm, a sum and an activation, as far as they follow it alone, in this order."""
    read_by = readers(outputs)
    taken: set[Operator] = set()
    for conv in reversed(operators_behind(outputs)):
        if conv.op != "Convolution" or len(numbers(conv.attrs["kernel"])) != 2 or not may_fuse(conv):
            continue
        chain, flags = [conv], {}
        for flag, fits in ("with_bn", _is_norm), ("with_sum", _is_sum), ("with_act", _is_activation):
            following = read_by[Entry(chain[-1])]
            if len(following) == 1 and (reader := following[0]) and reader not in taken and fits(reader, chain[-1]):
                chain.append(reader)
                flags["with_postsum_act" if flag == "with_act" and "with_sum" in flags else flag] = "true"
        if flags:
            taken.update(chain)
            _replace(chain, flags)


def copy_weights(outputs: Sequence[Entry]) -> None:
    """Has each convolution that is left keep its own copy of its weights, as a fused one does."""
    for conv in operators_behind(outputs):
        if conv.op == "Convolution":
            _replace([conv], {})


def _replace(chain: list[Operator], flags: dict[str, str]) -> None:
    """The chain's last operator becomes the fused one."""
    inputs: list[Entry] = []
    result: list[Entry] = []
    for link in chain:
        others = [entry for entry in link.inputs if entry.source not in chain]
        inputs += others
        result = [
            Entry(Operator(link.op, link.name, link.attrs, result + [Entry(Operator("null", "")) for _ in others]))
        ]
    last = chain[-1]
    last.op, last.attrs, last.inputs, last.subgraphs = "_sg_mkldnn_conv", flags, inputs, [extract(result)[0]]


def _is_norm(operator: Operator, previous: Operator) -> bool:
    return (
        operator.op == "BatchNorm"
        and operator.attrs.get("axis", "1") == "1"
        and operator.inputs[0].source is previous
        and all(entry.source.op == "null" for entry in operator.inputs[1:])
    )


def _is_sum(operator: Operator, previous: Operator) -> bool:
    return operator.op == "elemwise_add"


def _is_activation(operator: Operator, previous: Operator) -> bool:
    kinds = {"Activation": ("relu", "sigmoid", "tanh"), "LeakyReLU": ("leaky", "gelu")}
    if operator.op == "clip":
        return float(operator.attrs["a_min"]) == 0
    return operator.attrs.get("act_type") in kinds.get(operator.op, ())
