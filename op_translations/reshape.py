"""Operators that give a tensor's elements another shape or order."""

from collections.abc import Sequence

from op_translations.core import Builder, Dim, Dims, Int, Ints, InvalidModelError, Tensor, dims, translates
from op_translations.core.carriers import quotient_dim
from op_translations.core.dims import Expr


@translates("Reshape")
def reshape(b: Builder, x: Tensor, shape: Dims, *, allowzero: int = 0) -> Tensor:
    if not all(isinstance(size, int) or _is_plain_size(b, x, size, allowzero) for size in shape):
        shape = _resolve_at_run_time(b, x, shape, allowzero)
    if list(shape).count(-1) > 1 or not allowzero and 0 in shape[x.rank :]:
        raise InvalidModelError(f"{list(shape)} is not a valid target shape")
    target = [
        size if size == -1 else x.shape[axis] if size == 0 and not allowzero else b.extent(size)
        for axis, size in enumerate(shape)
    ]
    if -1 in target:
        target[target.index(-1)] = quotient(b, x.shape, [dim for dim in target if dim != -1])
    return b.reshape_maybe_empty(x, target)


def _is_plain_size(b: Builder, x: Tensor, size: Expr, allowzero: int) -> bool:
    """Whether it is sure not to be the code -1, nor the code 0 of a tensor that has elements."""
    if dims.at_least(size, 1) or b.recall(("extent", size)) in x.shape:
        return True
    return dims.at_least(size, 0) and bool(allowzero or any(map(dims.may_be_empty, x.shape)))


def _resolve_at_run_time(b: Builder, x: Tensor, shape: Sequence[Dim], allowzero: int) -> list[Dim]:
    """Replace the codes among sizes that only the run knows."""
    own = b.onnx_shape(x)
    sizes = [
        size if allowzero or axis >= x.rank else size + dims.is_zero(size) * own[axis]
        for axis, size in enumerate(shape)
    ]
    if -1 in sizes or all(dims.at_least(size, 0) for size in sizes):
        return sizes
    values = b.from_dims(sizes)
    rest = dims.product(own) / b.maximum(b.absolute(b.reduce("prod", values)), 1)
    return list(b.read_dims(b.where(values < 0, rest, values), low=0))


def quotient(b: Builder, shape: Sequence[Dim], divisors: Sequence[Dim]) -> Dim:
    """The dim that -1 stands for."""
    rest = list(shape)
    divisor: Dim = 1
    for dim in divisors:
        if dim in rest and dim != 0:
            rest.remove(dim)
        else:
            divisor *= dim
    total = dims.product(rest)
    if divisor == 0:
        raise InvalidModelError("-1 is ambiguous beside a dim of 0")
    if isinstance(divisor, int):
        return total // divisor
    if (exact := dims.exact_quotient(total, divisor)) is not None:
        return exact
    for first in dims.symbols(total):
        for second in dims.symbols(divisor):
            dims.meet(first.dim, second.dim)
    return quotient_dim(b, total, divisor)


@translates("Flatten")
def flatten(b: Builder, x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else x.axis(axis)
    return b.reshape(x, (dims.product(x.shape[:axis]), dims.product(x.shape[axis:])))


@translates("Squeeze", restrictions="Without `axes`, a dynamic dim of 1 stops the run: the rank must be fixed.")
def squeeze(b: Builder, x: Tensor, axes: Ints | None = None) -> Tensor:
    if not axes:
        axes = [axis for axis, dim in enumerate(x.shape) if dim == 1]
        unsure = [dims.logical(dim) for dim in x.shape if isinstance(dim, Expr) and not dims.at_least(dim, 2)]
        b.require(b.not_equal(b.from_dims(unsure), 1), "a dynamic dim is 1, so squeezing all axes changes the rank")
    return b.squeeze(x, *axes)


@translates("Unsqueeze")
def unsqueeze(b: Builder, x: Tensor, axes: Ints) -> Tensor:
    if len({x.axis(axis, len(axes)) for axis in axes}) != len(axes):
        raise InvalidModelError("it names an axis twice")
    return b.unsqueeze(x, *axes)


@translates("Transpose")
def transpose(b: Builder, x: Tensor, *, perm: Ints | None = None) -> Tensor:
    return b.transpose(x, range(x.rank)[::-1] if perm is None else perm)


@translates("Expand")
def expand(b: Builder, x: Tensor, shape: Dims) -> Tensor:
    return b.expand(x, [b.extent(size) for size in shape])


@translates("Tile")
def tile_one_axis(b: Builder, x: Tensor, tiles: Int, axis: Int) -> Tensor:
    return b.tile(x, axis, b.extent(tiles))


@translates("Tile", since=6)
def tile(b: Builder, x: Tensor, repeats: Dims) -> Tensor:
    if len(repeats) != x.rank:
        raise InvalidModelError("it needs one repeat count for each axis")
    for axis, times in enumerate(repeats):
        x = b.tile(x, axis, b.extent(times))
    return x


@translates("Concat", handles_empty=True)
def concat(b: Builder, *inputs: Tensor, axis: int = 1) -> Tensor:
    return b.concat(inputs, axis)


@translates("DepthToSpace")
def depth_to_space(b: Builder, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, channels, height, width = x.shape
    depth = channels // blocksize**2
    split = (blocksize, blocksize, depth) if _is_dcr(mode) else (depth, blocksize, blocksize)
    y = b.transpose(
        b.reshape(x, (n, *split, height, width)), (0, 3, 4, 1, 5, 2) if mode == "DCR" else (0, 1, 4, 2, 5, 3)
    )
    return b.reshape(y, (n, depth, height * blocksize, width * blocksize))


@translates("SpaceToDepth")
def space_to_depth(b: Builder, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    n, channels, height, width = x.shape
    y = b.reshape(x, (n, channels, height // blocksize, blocksize, width // blocksize, blocksize))
    return b.flatten(b.transpose(y, (0, 3, 5, 1, 2, 4) if _is_dcr(mode) else (0, 1, 3, 5, 2, 4)), 1, 4)


def _is_dcr(mode: str) -> bool:
    if mode not in ("DCR", "CRD"):
        raise InvalidModelError(f"its mode must be DCR or CRD, not {mode!r}")
    return mode == "DCR"
