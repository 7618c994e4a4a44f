"""Tensors, and the MXNet nodes that compute them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from op_translations.core.dims import Dim, Expr, Shape, product
from op_translations.core.errors import InvalidModelError, UnsupportedError

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

# Beside a tensor, the others take that tensor's dtype.
Operand: TypeAlias = "Tensor | float | Expr | np.ndarray"

# Operators whose output shape MXNet cannot infer. One of them makes the whole graph dynamic.
DYNAMIC_OPS = frozenset(("_npi_bincount", "_cond", "_while_loop", "_contrib_boolean_mask"))


@dataclass(eq=False, slots=True)
class Tensor:
    """An ONNX tensor. It has a `node` that computes it, a constant `value`, or `dims` as its content.

    One with a dim of 0 may have none of these. MXNet holds a scalar as shape (1,).
    """

    b: Builder = field(repr=False)
    dtype: np.dtype  # ONNX's: see dtypes.held for MXNet's
    shape: Shape
    node: Node | None = field(default=None, repr=False)
    value: np.ndarray | None = field(default=None, repr=False)
    dims: np.ndarray | None = field(default=None, repr=False)  # an object array of dim expressions
    name: str = ""
    is_weight: bool = False  # a parameter that training may move, or a constant folded from one
    source: str = ""  # the name of the weight that it is folded from

    __array_ufunc__ = None  # so that `array * tensor` comes here

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return product(self.shape)

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def op(self) -> str:
        return self.node.op if self.node else ""

    @property
    def varies(self) -> bool:
        """Whether it can differ from call to call with the parameters unchanged."""
        return self.node.varies if self.node else self.dims is not None

    @property
    def known(self) -> np.ndarray | None:
        """The constant value, or the initial one of a trainable parameter."""
        return self.node.initial if self.node else self.value

    def axis(self, axis: int, new_axes: int = 0) -> int:
        """Check an axis and count it from the front."""
        rank = self.rank + new_axes
        if not -rank <= axis < rank:
            raise InvalidModelError(f"axis {axis} is out of range for rank {rank}")
        return axis % rank

    def axes(self, axes: Sequence[int] | None) -> tuple[int, ...]:
        return tuple(range(self.rank) if axes is None else map(self.axis, axes))

    def shape_with(self, axis: int, *dims: Dim) -> Shape:
        """The shape with one axis replaced by any number of dims."""
        axis = self.axis(axis)
        return (*self.shape[:axis], *dims, *self.shape[axis + 1 :])

    def __add__(self, other: Operand) -> Tensor:
        return self.b.binary("add", self, other)

    def __radd__(self, other: Operand) -> Tensor:
        return self.b.binary("add", other, self)

    def __sub__(self, other: Operand) -> Tensor:
        return self.b.binary("sub", self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return self.b.binary("sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return self.b.binary("mul", self, other)

    def __rmul__(self, other: Operand) -> Tensor:
        return self.b.binary("mul", other, self)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.b.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return self.b.divide(other, self)

    def __floordiv__(self, other: Operand) -> Tensor:
        return self.b.floor_divide(self, other)

    def __mod__(self, other: Operand) -> Tensor:
        return self.b.modulo(self, other)

    def __neg__(self) -> Tensor:
        return self * -1 if self.is_float else 0 - self

    def __lt__(self, other: Operand) -> Tensor:
        return self.b.binary("lesser", self, other)

    def __le__(self, other: Operand) -> Tensor:
        return self.b.binary("lesser_equal", self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.b.binary("greater", self, other)

    def __ge__(self, other: Operand) -> Tensor:
        return self.b.binary("greater_equal", self, other)

    # These three are for bool tensors.
    def __and__(self, other: Tensor) -> Tensor:
        return self.b.binary("minimum", self, other)

    def __or__(self, other: Tensor) -> Tensor:
        return self.b.binary("maximum", self, other)

    def __invert__(self) -> Tensor:
        return self.b.binary("equal", self, False)

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no truth value; compare it with None")


@dataclass(eq=False, slots=True)
class Scope:
    """The main graph or a control-flow body. Its nodes may read tensors of the scopes around it."""

    parent: Scope | None = None
    memo: dict[Any, Any] = field(default_factory=dict)
    checks: list[Tensor] = field(default_factory=list)  # that its outputs must wait for: see checks.require


@dataclass(eq=False, slots=True)
class Subgraph:
    scope: Scope
    inputs: list[Tensor]  # placeholders, one for each input of the node that owns it
    outputs: list[Tensor]


@dataclass(eq=False, slots=True)
class Node:
    """An MXNet operator, or a variable (op "null")."""

    op: str
    attrs: dict[str, Any]
    inputs: list[Tensor]
    scope: Scope
    origin: str  # the ONNX node that it stems from, as messages name it
    varies: bool
    outputs: list[Tensor] = field(default_factory=list)
    subgraphs: Sequence[Subgraph] = ()
    initial: np.ndarray | None = None  # of a trainable variable

    @property
    def is_random(self) -> bool:
        return is_random_op(self.op)


def is_random_op(op: str) -> bool:
    return op.startswith(("_random_", "_sample_"))


def fixed(dim: Dim, what: str) -> int:
    """A dim that MXNet needs as a number."""
    if isinstance(dim, Expr):
        raise UnsupportedError(
            f"{what} must be fixed, but is {dim}", "pin the input dims behind it with input_shapes= or --input-shape."
        )
    return dim
