"""Einsum, as a chain of matrix products."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from op_translations.core import Builder, Dim, InvalidModelError, Tensor, dims, translates

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Term(NamedTuple):
    tensor: Tensor
    labels: list[str]  # one for each axis


@translates("Einsum", handles_empty=True, restrictions="Operands are contracted from left to right.")
def einsum(b: Builder, *inputs: Tensor, equation: str) -> Tensor:
    input_labels, output = _parse(equation, [x.rank for x in inputs])
    sizes: dict[str, Dim] = {}
    for x, labels in zip(inputs, input_labels):
        for label, size in zip(labels, x.shape):
            sizes[label] = dims.broadcast(sizes.get(label, 1), size)
    result, *pending = (_prepare(b, _Term(*pair), sizes) for pair in zip(inputs, input_labels))
    while pending:
        other, *pending = pending
        result = _contract(b, result, other, {*output, *(label for term in pending for label in term.labels)})
    result = _sum(b, result, output)
    arranged = _arrange(b, result, *([label] for label in output if label in result.labels))
    return b.reshape(arranged, [sizes[label] for label in output])


def _parse(equation: str, ranks: Sequence[int]) -> tuple[list[list[str]], list[str]]:
    """The labels of each input and of the output. The axes of an ellipsis are numbered from its right end."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise InvalidModelError(f"the equation {equation!r} does not have {len(ranks)} operands")

    def labels(term: str, spare_axes: int) -> list[str]:
        if not (match := _TERM.fullmatch(term)):
            raise InvalidModelError(f"{term!r} is not a term of an equation")
        return [*match[1], *(str(axis) for axis in range(-spare_axes, 0) if match[2]), *match[3]]

    spare = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    inputs = list(map(labels, terms, spare))
    counts = Counter(label for term in inputs for label in term)
    implicit = "..." + "".join(sorted(label for label, count in counts.items() if count == 1 and label.isalpha()))
    output = labels(right if arrow else implicit, max(spare))
    if list(map(len, inputs)) != list(ranks) or len(counts.keys() & output) != len(output):
        raise InvalidModelError(f"the equation {equation!r} does not fit operands of the ranks {list(ranks)}")
    return inputs, output


def _prepare(b: Builder, term: _Term, sizes: dict[str, Dim]) -> _Term:
    """Drop the axes of size 1, broadcast the others, and take the diagonal where a label repeats."""
    x = b.squeeze(term.tensor, *(axis for axis, size in enumerate(term.tensor.shape) if size == 1))
    labels = [label for label, size in zip(term.labels, term.tensor.shape) if size != 1]
    x = b.expand(x, [sizes[label] for label in labels])
    while repeated := [label for label, count in Counter(labels).items() if count > 1]:
        first, second, *_ = (axis for axis, label in enumerate(labels) if label == repeated[0])
        x = b.flatten(b.move_axis(x, second, first + 1), first, first + 2)
        size = sizes[labels.pop(second)]
        x = b.take(x, b.arange(size) * (size + 1), first)
    return _Term(x, labels)


def _sum(b: Builder, term: _Term, kept: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    return _Term(b.reduce("sum", term.tensor, axes), [label for label in term.labels if label in kept])


def _arrange(b: Builder, term: _Term, *groups: list[str]) -> Tensor:
    """One axis for each group of labels."""
    x = b.transpose(term.tensor, [term.labels.index(label) for group in groups for label in group])
    return b.reshape(x, [dims.product(_sizes(term, group)) for group in groups])


def _sizes(term: _Term, labels: list[str]) -> list[Dim]:
    return [term.tensor.shape[term.labels.index(label)] for label in labels]


def _contract(b: Builder, x: _Term, y: _Term, needed: set[str]) -> _Term:
    x, y = _sum(b, x, needed.union(y.labels)), _sum(b, y, needed.union(x.labels))
    batch = [label for label in x.labels if label in y.labels and label in needed]
    inner = [label for label in x.labels if label not in needed]
    rows = [label for label in x.labels if label not in y.labels]
    columns = [label for label in y.labels if label not in x.labels]
    front = [batch] if batch else []
    left, right = _arrange(b, x, *front, rows, inner), _arrange(b, y, *front, inner, columns)
    product = b.matmul(left, right) if inner else left * right
    return _Term(b.reshape(product, _sizes(x, batch + rows) + _sizes(y, columns)), batch + rows + columns)
