"""Makes tensors and nodes: folds what is constant, and makes nothing twice."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from op_translations.core import dims
from op_translations.core.dims import Dim, Expr, Shape, Symbol
from op_translations.core.dtypes import BOOL, FLOAT16, FLOAT32, held
from op_translations.core.errors import InvalidModelError, UnsupportedError
from op_translations.core.values import Node, Scope, Subgraph, Tensor, is_random_op

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

T = TypeVar("T")

MAX_ELEMENTS = 2**31 - 2
MAX_RANK = 32
MAX_GENERATED_BYTES = 2**30  # of one constant that the model computes from much smaller ones
MAX_DIMS_CONTENT = 64  # elements in a tensor of dim expressions
_FREE_GROWTH = 2**12  # bytes by which any fold may grow
_FOLD_GROWTH = 2**23  # past this, MXNet computes the constant on each call
_TOTAL_GROWTH = 2**28
_COPIES = 8  # of the model's own constants, which folding and passes may make
_SMALL = 16  # elements; equal constants this small count as one

# Operators that only move elements about. They fold on dim expressions too, in any dtype.
MOVES = frozenset(
    ("Reshape", "reshape_like", "transpose", "SwapAxis", "Concat", "slice", "slice_axis", "slice_like", "take")
    + ("reverse", "tile", "repeat", "broadcast_to", "broadcast_like", "null")
)
_VIEWS = ("Reshape", "transpose")


@dataclass(frozen=True, slots=True)
class Call:
    """The ONNX node being translated."""

    description: str = "the model"
    opset: int = 0  # of the node's domain
    outputs: tuple[bool, ...] = ()  # for each output slot, whether the model names it


class Emitter:
    def __init__(self, trainable: bool = False, producer: str = "") -> None:
        self.trainable = trainable
        self.producer = producer  # the exporter, which can settle what the specification leaves in doubt
        self.call = Call()
        self.scope = Scope()
        self.shapes_were_read = False
        self.live: Tensor | None = None  # see checks.only_if
        self.copies = 1  # how often the loops being unrolled repeat the current node
        self._growth = 0
        self._kept: set[Tensor] = set()  # the large constants that nodes read
        self._stored = self._kept_size = 0  # elements in the file's constants, and in those
        self._b = cast("Builder", self)

    def constant(self, value: Any, dtype: Any = None) -> Tensor:
        """A constant. float16 ones keep float32's precision until the walker rounds a node's result."""
        array = np.asarray(value)
        dtype = array.dtype if dtype is None else np.dtype(dtype)
        if array.dtype != dtype:
            with np.errstate(all="ignore"):
                array = array.astype(FLOAT32 if dtype == FLOAT16 else dtype)
        return Tensor(self._b, dtype, array.shape, value=array)

    def stored(self, array: np.ndarray) -> Tensor:
        """A constant from the model's file."""
        self._stored += array.size
        return self.constant(array)

    def from_dims(self, content: Any, dtype: Any = np.int64) -> Tensor:
        """A tensor whose content is a dim, or a list or object array of them."""
        array = np.array(content, dtype=object)
        if all(isinstance(item, int | float) for item in array.flat):
            return self.constant(array, dtype)
        return Tensor(self._b, np.dtype(dtype), array.shape, dims=array)

    def empty(self, shape: Shape, dtype: np.dtype) -> Tensor:
        check_rank(shape)
        if all(isinstance(dim, int) for dim in shape):
            return self.constant(np.zeros(cast("tuple[int]", shape), dtype))
        return Tensor(self._b, dtype, shape)

    def variable(self, name: str, shape: Sequence[Dim | None], dtype: np.dtype) -> Tensor:
        """A graph input or a placeholder. None in `shape` makes a new unknown."""
        (tensor,) = self.node("null", [], [(shape, dtype)], varies=True).outputs
        tensor.name = name
        return tensor

    def parameter(self, name: str, initial: np.ndarray) -> Tensor:
        """A trainable weight, which nothing folds."""
        tensor = self.variable(name, initial.shape, initial.dtype)
        assert tensor.node
        tensor.node.initial, tensor.node.varies, tensor.is_weight = initial, False, True
        return tensor

    def op(
        self,
        name: str,
        inputs: Sequence[Tensor],
        shape: Sequence[Dim | None] | None = None,
        result_dtype: Any = None,
        /,
        *,
        fold: Callable[..., Any] | None = None,
        **attrs: Any,
    ) -> Tensor:
        """One MXNet operator with one output, by default of the first input's shape and dtype.

        `fold` is its NumPy twin: on constant inputs it runs now, and no node is made.
        """
        shape = inputs[0].shape if shape is None else tuple(shape)
        dtype = inputs[0].dtype if result_dtype is None else np.dtype(result_dtype)
        if 0 in shape:
            return self.empty(tuple(1 if dim is None else dim for dim in shape), dtype)
        _check_shape(shape)
        if fold and name in _VIEWS and inputs[0].value is not None:
            # A weight that several layers share stays one tensor.
            key = (name, repr(attrs), shape, inputs[0])
            return self.once(key, lambda: cast(Tensor, self._fold(name, inputs, shape, dtype, fold)))
        if fold and (folded := self._fold(name, inputs, shape, dtype, fold)) is not None:
            return folded
        held_inputs = [self.materialize(x) for x in inputs]
        if is_random_op(name) or name == "Dropout":
            return self.node(name, held_inputs, [(shape, dtype)], attrs, varies=True).outputs[0]
        signature = (name, repr(attrs), shape, dtype, *map(identity, held_inputs))
        return self.once(signature, lambda: self.node(name, held_inputs, [(shape, dtype)], attrs).outputs[0])

    def node(
        self,
        name: str,
        inputs: Sequence[Tensor],
        results: Sequence[tuple[Sequence[Dim | None], np.dtype]],
        attrs: dict[str, Any] | None = None,
        *,
        subgraphs: Sequence[Subgraph] = (),
        varies: bool = False,
    ) -> Node:
        """A new node with any number of outputs, each given as (shape, dtype)."""
        held_inputs = [self.materialize(x) for x in inputs]
        for x in held_inputs:
            if x.value is not None and x.value.size > _SMALL and x not in self._kept:
                self._keep(x, x.value.size)
        varies = varies or bool(subgraphs) or any(x.varies for x in held_inputs)
        node = Node(name, attrs or {}, held_inputs, self.scope, self.call.description, varies, subgraphs=subgraphs)
        for shape, dtype in results:
            held(dtype)
            _check_shape(shape)
            tensor = Tensor(self._b, dtype, (), node)
            tensor.shape = tuple(self._settle(dim, tensor, axis) for axis, dim in enumerate(shape))
            node.outputs.append(tensor)
            if not varies:
                self._check_generated(tensor)
        return node

    def materialize(self, x: Tensor) -> Tensor:
        """The same tensor in a form that a node can read: in MXNet's dtype, and computed if it holds dims."""
        if x.node:
            return x
        if x.is_empty:
            raise UnsupportedError("MXNet cannot compute with an empty tensor here", "export the model without it.")
        if x.dims is not None:
            return self.once(("dims", x), lambda: self._b.compute_dims(x))
        assert x.value is not None
        if x.value.dtype == held(x.dtype):
            return x
        if x.name and x.value.size > 1:
            return self.once(("held", x), lambda: self.hold(x))
        return Tensor(self._b, x.dtype, x.shape, value=x.value.astype(held(x.dtype)), is_weight=x.is_weight)

    def hold(self, x: Tensor) -> Tensor:
        """Bring a stored input or parameter from its ONNX dtype to the one that MXNet computes in."""
        if held(x.dtype) == x.dtype:
            return x
        node = self.node("Cast", [], [(x.shape, x.dtype)], {"dtype": held(x.dtype).name}, varies=x.varies)
        node.inputs, node.initial = [x], x.known
        return node.outputs[0]

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Remember what `make` returns, for this scope and those inside it."""
        found = self.recall(key)
        if found is None:
            found = self.scope.memo[key] = make()
        return found

    def recall(self, key: Hashable) -> Any:
        scope: Scope | None = self.scope
        while scope and key not in scope.memo:
            scope = scope.parent
        return scope and scope.memo[key]

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        outer, self.scope = self.scope, scope
        try:
            yield scope
        finally:
            self.scope = outer

    def _check_generated(self, x: Tensor) -> None:
        size = x.size
        if isinstance(size, int) and (excess := (size - self._stored) * x.dtype.itemsize) > MAX_GENERATED_BYTES:
            raise UnsupportedError(
                f"it would make a constant of {excess / 2**30:.1f} GiB from small ones; the limit is 1 GiB",
                "check its shape arguments, or store the tensor as an initializer.",
            )

    def _keep(self, x: Tensor, size: int) -> None:
        self._kept.add(x)
        self._kept_size += size
        if 4 * (self._kept_size - _COPIES * self._stored) > MAX_GENERATED_BYTES:
            raise UnsupportedError(
                f"the constants that the model computes take 1 GiB more than {_COPIES} times those that it stores",
                "store them as initializers, or compute them from an input.",
            )

    def _settle(self, dim: Dim | None, tensor: Tensor, axis: int) -> Dim:
        if dim is None or dims.is_unwieldy(dim) and not dims.may_be_empty(dim):
            symbol = Symbol(axis=axis)
            symbol.tensor = tensor
            return symbol.dim
        # A branch may never run, so only the main graph proves that a size is valid.
        if isinstance(dim, Expr) and not self.scope.parent and dims.interval(dim)[0] < 1:
            dims.learn_positive(dim)
        return dim

    def _fold(
        self, name: str, inputs: Sequence[Tensor], shape: Sequence[Dim | None], dtype: np.dtype, fold: Callable
    ) -> Tensor | None:
        if any(x.node or x.value is x.dims for x in inputs) or not all(isinstance(dim, int) for dim in shape):
            return None
        size = cast(int, dims.product(cast(Shape, shape)))
        if any(x.dims is not None for x in inputs):
            if name not in MOVES or size > MAX_DIMS_CONTENT:
                return None
            return self.from_dims(np.reshape(fold(*map(content, inputs)), cast("tuple[int]", shape)), dtype)
        values = [cast(np.ndarray, x.value) for x in inputs]
        growth = (size - sum({id(value): value.size for value in values}.values())) * dtype.itemsize
        if growth > _FREE_GROWTH:
            if growth > _FOLD_GROWTH or self._growth + growth > _TOTAL_GROWTH:
                return None
            self._growth += growth
        if name not in MOVES:
            values = [value.astype(FLOAT32) if value.dtype == FLOAT16 else value for value in values]
        with np.errstate(all="ignore"):
            result = self.constant(np.reshape(fold(*values), cast("tuple[int]", shape)), dtype)
        result.is_weight = result.is_float and any(x.is_weight for x in inputs)
        result.source = next((x.name or x.source for x in inputs if x.is_weight), "")
        return result


def content(x: Tensor) -> np.ndarray:
    """The elements of a tensor that has a value or dims, as Python numbers and dim expressions."""
    if x.dims is not None:
        return x.dims
    assert x.value is not None
    return (x.value.astype(int) if x.dtype == BOOL else x.value).astype(object)


def identity(x: Tensor) -> Hashable:
    """Equal for tensors that can stand in for each other."""
    if x.value is not None and x.value.size <= _SMALL and not x.is_weight and not x.name:
        return x.value.dtype, x.value.shape, x.value.tobytes()
    return x


def check_rank(shape: Sequence[object]) -> None:
    if len(shape) > MAX_RANK:
        raise UnsupportedError(f"its rank is {len(shape)}, and the limit is {MAX_RANK}", "merge some of its axes.")


def _check_shape(shape: Sequence[Dim | None]) -> None:
    check_rank(shape)
    size = 1
    for dim in shape:
        if isinstance(dim, int):
            if dim < 0:
                raise InvalidModelError(f"its result would have the shape {tuple(shape)}")
            size *= dim
    if size > MAX_ELEMENTS:
        raise UnsupportedError(
            f"a tensor of shape {tuple(shape)} is past MXNet's limit of 2^31 elements",
            "use a smaller batch, or split the tensor in the model.",
        )
