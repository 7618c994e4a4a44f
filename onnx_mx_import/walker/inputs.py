"""Turns a model's declared inputs into variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral

from onnx_mx_import.loading import DeclaredShape, ValueInfo
from op_translations.core import Builder, Dim, Tensor, dtypes
from op_translations.core.dims import Symbol
from op_translations.core.emitter import check_rank
from op_translations.core.errors import InvalidModelError, UnsupportedError, UsageError

InputShapes = Mapping[str, Sequence[int | str | None]]  # None or "?" leaves a dim as the model declares it


def make_inputs(b: Builder, infos: Sequence[ValueInfo], shapes: InputShapes, tied: set[str]) -> dict[str, Tensor]:
    """Each dynamic axis gets a symbol of its own, except that those with a name in `tied` share one."""
    names = [info.name for info in infos]
    if unknown := [name for name in shapes if name not in names]:
        raise UsageError(f"A shape is given for {unknown[0]!r}, but the model's inputs are {names}.")
    shared: dict[str, Symbol] = {}
    inputs = {}
    for info in infos:
        try:
            inputs[info.name] = _make_input(b, info, _shape(info, shapes.get(info.name)), tied, shared)
        except UnsupportedError as error:
            raise UnsupportedError(f"The input {info.name!r}: {error.reason}.", error.remedy) from None
    return inputs


def _make_input(b: Builder, info: ValueInfo, sizes: DeclaredShape, tied: set[str], shared: dict[str, Symbol]) -> Tensor:
    if not info.elem_type:
        raise InvalidModelError(f"The input {info.name!r} has no element type. Export the model again.")
    dtype = dtypes.from_onnx(info.elem_type)
    dtypes.held(dtype)
    shape: list[Dim] = []
    new_symbols = []
    for axis, size in enumerate(sizes):
        if isinstance(size, int):
            shape.append(size)
            continue
        is_named = size is not None and size not in ("", "?", "None")
        label = str(size) if is_named else f"{info.name}[{axis}]"
        symbol = shared.get(label)
        if symbol is None:
            new_symbols.append(symbol := Symbol(label, axis, declared=is_named))
            if is_named and label in tied and 0 not in sizes:
                shared[label] = symbol
        shape.append(symbol.dim)
    if 0 in shape:
        # MXNet cannot take an empty input, so the symbol never learns its other dims.
        if new_symbols:
            raise UnsupportedError("it is empty but has dynamic dims", "pin them with input_shapes= or --input-shape.")
        return b.empty(tuple(shape), dtype)
    variable = b.variable(info.name, shape, dtype)
    for symbol in new_symbols:
        symbol.tensor = variable
    return variable


def _shape(info: ValueInfo, given: Sequence[int | str | None] | None) -> DeclaredShape:
    if info.kind != "tensor":
        raise UnsupportedError(
            f"it is of the kind {info.kind}, and an MXNet symbol takes only tensors", "export it as plain tensors."
        )
    declared = info.shape if given is None or info.shape is not None else (None,) * len(given)
    if declared is None:
        raise UnsupportedError("the model does not give its rank", "supply it, as in --input-shape NAME:1,80,?")
    check_rank(declared)
    if given is None:
        return declared
    if len(given) != len(declared):
        raise UsageError(f"The shape {tuple(given)} for {info.name!r} must have {len(declared)} dims, as in the model.")
    shape: list[int | str | None] = []
    for old, new in zip(declared, given):
        if new is None or new == "?":
            shape.append(old)
        elif isinstance(new, Integral) and int(new) >= 0 and (not isinstance(old, int) or old == new):
            shape.append(int(new))
        else:
            raise UsageError(
                f"The shape {tuple(given)} does not fit the input {info.name!r}, declared as {declared}. "
                "Give a size for a dynamic dim, or ? to leave a dim as it is."
            )
    return tuple(shape)
