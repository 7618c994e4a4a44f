"""GridSample, and AffineGrid, which makes its grids."""

from op_translations.core import Builder, Dim, Dims, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import FLOAT16, FLOAT32, FLOAT64
from op_translations.point_sampling import Tap, interpolate, taps_around

_MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic", "bicubic": "cubic"}
_BEYOND_EVERY_TAP = 4


@translates("GridSample", restrictions="Interpolated integers are truncated.")
def grid_sample(
    b: Builder, x: Tensor, grid: Tensor, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Tensor:
    if mode not in _MODES or padding_mode not in ("zeros", "border", "reflection"):
        raise InvalidModelError(f"{mode!r} with {padding_mode!r} is not a mode with a padding_mode")
    if x.rank < 3 or grid.rank != x.rank:
        raise InvalidModelError("its input and its grid must have one rank, of at least 3")
    batch, channels, *sizes = x.shape
    differences = b.from_dims([grid.shape[0] - batch, grid.shape[-1] - len(sizes)])
    grid = b.guard(grid, b.not_equal(differences, 0), "its grid does not fit its input")
    points = b.flatten(b.cast(grid, FLOAT32 if grid.dtype == FLOAT16 else grid.dtype), 1, grid.rank - 1)
    taps = []
    for axis, size in enumerate(sizes):
        unit = b.select(points, 2, len(sizes) - 1 - axis) + 1
        coordinate = unit / 2 * (size - 1) if align_corners else (unit * size - 1) / 2
        if padding_mode != "reflection":  # so that an infinite coordinate has finite weights
            coordinate = b.clip(coordinate, -_BEYOND_EVERY_TAP, size + _BEYOND_EVERY_TAP)
        around = taps_around(b, coordinate, _MODES[mode])
        taps.append([Tap(_padded(b, tap.position, size, padding_mode, align_corners), tap.weight) for tap in around])
    values = x if x.is_float or mode == "nearest" else b.cast(x, FLOAT64)
    y = b.cast(interpolate(b, values, b.positions(points.shape[:2], 0), taps), x.dtype)
    return b.reshape(b.move_axis(y, 2, 1), (grid.shape[0], channels, *grid.shape[1:-1]))


def _padded(b: Builder, position: Tensor, size: Dim, padding_mode: str, align_corners: int) -> Tensor:
    """The pixel that stands in for one outside the image."""
    if padding_mode == "zeros":
        return position
    if padding_mode == "border":
        return b.clip(position, 0, size - 1)
    period = dims.maximum(2 * size - 2, 1) if align_corners else 2 * size
    phase = position % period
    return b.minimum(phase, (period if align_corners else period - 1) - phase)


@translates("AffineGrid")
def affine_grid(b: Builder, theta: Tensor, size: Dims, *, align_corners: int = 0) -> Tensor:
    """The function body does the same, but with sizes that `Module` cannot follow."""
    if len(size) not in (4, 5) or theta.rank != 3:
        raise InvalidModelError("it needs a batch of matrices, and a size of 4 or 5 entries")
    shape = tuple(map(b.extent, size[2:]))
    theta = b.reshape(theta, (theta.shape[0], len(shape), len(shape) + 1))
    columns = []
    for axis in reversed(range(len(shape))):
        position, length = b.positions(shape, axis, theta.dtype), shape[axis]
        unit = 2 * position / dims.maximum(length - 1, 1) if align_corners else (2 * position + 1) / length
        columns.append(b.flatten(b.expand(unit - 1, shape)))
    points = b.pad_axis(b.stack(columns, 1), 1, 0, 1, value=1)
    return b.reshape(b.matmul(points, b.move_axis(theta, 1, 2)), (theta.shape[0], *shape, len(shape)))
