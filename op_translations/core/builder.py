"""The object that translations are written against."""

from op_translations.core import (
    arithmetic,
    carriers,
    checks,
    control,
    convolution,
    indexing,
    layout,
    lengths,
    linear,
    padding,
    reductions,
)
from op_translations.core.emitter import Emitter


class Builder(Emitter):
    """NumPy-like primitives that work out result shapes, fold constants and avoid MXNet's traps."""

    unary = arithmetic.unary
    binary = arithmetic.binary
    divide = arithmetic.divide
    floor_divide = arithmetic.floor_divide
    modulo = arithmetic.modulo
    equal = arithmetic.equal
    not_equal = arithmetic.not_equal
    minimum = arithmetic.minimum
    maximum = arithmetic.maximum
    clip = arithmetic.clip
    absolute = arithmetic.absolute
    where = arithmetic.where
    cast = arithmetic.cast
    cast_exactly = arithmetic.cast_exactly
    round_to_float16 = arithmetic.round_to_float16

    reshape = layout.reshape
    reshape_maybe_empty = layout.reshape_maybe_empty
    flatten = layout.flatten
    squeeze = layout.squeeze
    unsqueeze = layout.unsqueeze
    transpose = layout.transpose
    move_axis = layout.move_axis
    flip = layout.flip
    expand = layout.expand
    full = layout.full
    tile = layout.tile
    repeat = layout.repeat
    concat = layout.concat
    stack = layout.stack

    slice = indexing.slice_
    narrow = indexing.narrow
    select = indexing.select
    checked_index = indexing.checked_index
    take = indexing.take
    flat_offsets = indexing.flat_offsets
    take_along = indexing.take_along
    put_rows = indexing.put_rows
    nonzero_positions = indexing.nonzero_positions

    pad_axis = padding.pad_axis
    pad_maybe_empty = padding.pad_maybe_empty

    reduce = reductions.reduce
    cumsum = reductions.cumsum
    softmax = reductions.softmax

    matmul = linear.matmul
    dense = linear.dense
    convolve = convolution.convolve
    deconvolve = convolution.deconvolve

    dim_value = lengths.dim_value
    compute_dims = lengths.compute_dims
    read_dims = lengths.read_dims
    onnx_shape = lengths.onnx_shape
    extent = lengths.extent
    has_elements = lengths.has_elements
    arange = lengths.arange
    positions = lengths.positions
    carrier = carriers.carrier
    template = carriers.template

    guard = checks.guard
    require = checks.require
    after_checks = checks.after_checks
    only_if = checks.only_if
    depend = checks.depend

    subgraph = control.subgraph
    foreach = control.foreach
    by_doubling = control.by_doubling
