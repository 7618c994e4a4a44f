"""Crossings between dims and tensors: a dim as a run-time number, and a run-time number as a dim."""

from __future__ import annotations

import math
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from op_translations.core import dims
from op_translations.core.dims import Atom, Broadcast, Dim, Expr, Floor, Min, Room, Shape, Symbol
from op_translations.core.dtypes import INT64
from op_translations.core.emitter import MAX_DIMS_CONTENT
from op_translations.core.errors import InvalidModelError, UnsupportedError
from op_translations.core.symbolic import Ratio
from op_translations.core.values import Tensor, fixed

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

_HUGE = 2**40  # stands for INT64_MAX in run-time bounds, so that their arithmetic cannot overflow


def dim_value(b: Builder, dim: Dim) -> Tensor:
    """The dim as an int64 scalar that MXNet computes."""
    if isinstance(dim, int):
        return b.constant(dim, INT64)

    def compute() -> Tensor:
        parts = []
        for monomial, factor in dims.terms(dim).items():
            part = reduce(lambda x, y: x * y, (_atom_value(b, atom) for atom in monomial), b.constant(factor, INT64))
            parts.append(part)
        return reduce(lambda x, y: x + y, parts)

    return b.once(("value", dim), compute)


def _atom_value(b: Builder, atom: Atom) -> Tensor:
    if isinstance(atom, Symbol):
        if atom.axis is None:
            return atom.tensor
        shape = b.op("shape_array", [atom.tensor], (atom.tensor.rank,), INT64)
        return b.op("slice_axis", [shape], (), axis=0, begin=atom.axis, end=atom.axis + 1)
    args = [b.dim_value(arg) for arg in atom.args]
    if isinstance(atom, Floor):
        return args[0] / args[1] if all(dims.at_least(arg, 0) for arg in atom.args) else args[0] // args[1]
    if isinstance(atom, Broadcast):
        return reduce(lambda x, y: b.where(b.equal(x, 1), y, x), args)
    return b.minimum(*args) if isinstance(atom, Min) else b.maximum(args[0], 1)


def compute_dims(b: Builder, x: Tensor) -> Tensor:
    """Have MXNet compute a tensor whose content is dim expressions."""

    def compute(item: Any) -> Tensor:
        if isinstance(item, Ratio):
            return compute(item.numerator) / item.denominator
        return b.cast(b.dim_value(item), x.dtype) if isinstance(item, Expr) else b.constant(item, x.dtype)

    assert x.dims is not None
    items = [compute(item) for item in x.dims.flat]
    if len(items) == 1:
        return b.reshape(items[0], x.shape)
    return b.reshape(b.op("Concat", items, (len(items),), dim=0, num_args=len(items)), x.shape)


def read_dims(b: Builder, x: Tensor, low: float = -math.inf) -> Shape:
    """The elements of an integer tensor as dims. Those known only at run time become symbols, at least `low`."""
    x = b.cast(x, INT64)
    if x.is_empty:
        return ()
    if x.value is not None:
        return tuple(x.value.ravel().tolist())
    if x.dims is not None:
        return tuple(x.dims.flat)
    count = fixed(x.size, "the number of elements in a shape argument")
    if count > MAX_DIMS_CONTENT:
        raise UnsupportedError(f"it takes {count} sizes at run time", "export them as a constant.")

    def read(index: int) -> Dim:
        symbol = Symbol(f"<{x.name or 'data'}>", low=low)
        item = b.reshape(b.slice(b.flatten(x), 0, index, index + 1), ())
        symbol.tensor = item if low >= 0 else b.clip(item, -_HUGE, _HUGE)
        return symbol.dim

    return b.once(("read", x), lambda: tuple(map(read, range(count))))


def onnx_shape(b: Builder, x: Tensor) -> Shape:
    """The shape as ONNX sees it, in which a dim may be 0. `extent` is the way back."""
    b.shapes_were_read = True
    shape = tuple(map(dims.logical, x.shape))
    for size, dim in zip(shape, x.shape):
        if isinstance(size, Expr):
            b.scope.memo.setdefault(("extent", size), dim)
    return shape


def extent(b: Builder, size: Dim) -> Dim:
    """The dim of a tensor that has `size` entries along an axis, where that may be none."""
    if isinstance(size, int):
        if size < 0:
            raise InvalidModelError(f"the size {size} is negative")
        return size

    def make() -> Dim:
        if dims.at_least(size, 1):
            return size
        common = math.gcd(*dims.terms(size).values())
        if common > 1:
            return common * b.extent(size // common)
        monomial, *others = dims.terms(size)
        if not others and len(monomial) > 1 and all(atom.interval()[0] >= 0 for atom in monomial):
            return dims.product(b.extent(atom.dim) for atom in monomial)
        if dims.as_atom(size) and dims.at_least(size, 0) or all(s.axis is not None for s in dims.symbols(size)):
            return Room(size).dim
        (count,) = b.read_dims(b.maximum(b.dim_value(size), 0), low=0)
        return b.extent(count)

    return 0 if dims.at_least(0, size) else b.once(("extent", size), make)


def has_elements(b: Builder, shape: Shape) -> Tensor:
    """A bool scalar: False when a tensor of this shape is empty at run time, and holds only junk."""
    sizes = [dims.logical(dim) for dim in shape if dims.may_be_empty(dim) or dim == 0]
    return reduce(lambda x, y: x & y, (b.from_dims(size) > 0 for size in sizes), b.constant(True))


def arange(b: Builder, length: Dim, dtype: Any = INT64) -> Tensor:
    """0, 1, ... up to a tensor's dim."""
    if isinstance(length, int):
        positions = b.op(
            "_arange", [], (length,), INT64, fold=lambda: np.arange(length), start=0, stop=length, dtype="int64"
        )
    else:
        positions = b.op("_contrib_arange_like", [b.cast(b.carrier(length), INT64)], axis=0)
    return b.cast(positions, dtype)


def positions(b: Builder, shape: Shape, axis: int, dtype: Any = INT64) -> Tensor:
    """Each element's index along `axis`, shaped to broadcast against `shape`."""
    axis %= len(shape)
    return b.reshape(b.arange(shape[axis], dtype), (shape[axis], *[1] * (len(shape) - axis - 1)))
