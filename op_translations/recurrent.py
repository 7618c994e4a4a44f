"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from op_translations import activations as functions
from op_translations.core import Builder, Floats, InvalidModelError, Tensor, UnsupportedError, dims, fixed, translates
from op_translations.core.dtypes import FLOAT32, INT64, held

Activation = Callable[[Tensor], Tensor]
Tensors = Sequence[Tensor]

# Each function, with the defaults of the parameters that it takes. None: ONNX and onnxruntime disagree on it.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], dict[str, float | None]]] = {
    "relu": (functions.relu, {}),
    "tanh": (lambda b, x: b.unary("tanh", x), {}),
    "sigmoid": (lambda b, x: b.unary("sigmoid", x), {}),
    "affine": (lambda b, x, alpha, beta: alpha * x + beta, {"alpha": None, "beta": 0.0}),
    "leakyrelu": (functions.leaky_relu, {"alpha": 0.01}),
    "thresholdedrelu": (functions.thresholded_relu, {"alpha": None}),
    "scaledtanh": (lambda b, x, alpha, beta: alpha * b.unary("tanh", beta * x), {"alpha": None, "beta": None}),
    "hardsigmoid": (functions.hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "elu": (functions.elu, {"alpha": 1.0}),
    "softsign": (functions.softsign, {}),
    "softplus": (functions.softplus, {}),
}
# MXNet's fused operator for each list of activations, and ONNX's gates in its order.
_FUSED = {
    ("tanh",): ("rnn_tanh", [0]),
    ("relu",): ("rnn_relu", [0]),
    ("sigmoid", "tanh"): ("gru", [1, 0, 2]),
    ("sigmoid", "tanh", "tanh"): ("lstm", [0, 2, 3, 1]),
}
_BACKWARD = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_RESTRICTIONS = "The hidden size must be fixed. Affine, ScaledTanh and ThresholdedRelu need their parameters given."


@dataclass
class _Direction:
    """One direction's weights and activations."""

    index: int
    input_weight: Tensor
    state_weight: Tensor
    input_bias: Tensor
    state_bias: Tensor
    activations: list[Activation]
    clip: Activation


@dataclass
class _Cell:
    gates: int
    activations: list[str]
    # The new states, from the input's share of the gates and the old states.
    step: Callable[[_Direction, Tensor, Tensors], Tensors]
    is_plain: bool = True  # as MXNet's fused operator has it


@translates("RNN", restrictions=_RESTRICTIONS)
def rnn(
    b: Builder, x: Tensor, w: Tensor, r: Tensor, bias: Tensor | None, lengths: Tensor | None, h: Tensor | None, **a: Any
) -> list[Tensor]:
    def step(own: _Direction, gates: Tensor, states: Tensors) -> Tensors:
        (f,) = own.activations
        return [f(own.clip(gates + b.dense(states[0], own.state_weight, own.state_bias)))]

    return _recur(b, _Cell(1, ["tanh"], step), x, w, r, bias, lengths, [h], **a)


@translates("GRU", restrictions=_RESTRICTIONS)
def gru(
    b: Builder,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    h: Tensor | None,
    *,
    linear_before_reset: int = 0,
    **attributes: Any,
) -> list[Tensor]:
    def step(own: _Direction, gates: Tensor, states: Tensors) -> Tensors:
        (f, g), (h,) = own.activations, states
        x_z, x_r, x_h = _split(b, gates, 3, -1)
        with b.inside(b.scope.parent or b.scope):  # once, and not in each step
            to_z, to_r, to_h = zip(_split(b, own.state_weight, 3, 0), _split(b, own.state_bias, 3, 0))
        update, reset = f(own.clip(x_z + b.dense(h, *to_z))), f(own.clip(x_r + b.dense(h, *to_r)))
        recalled = reset * b.dense(h, *to_h) if linear_before_reset else b.dense(reset * h, *to_h)
        return [(1 - update) * g(own.clip(x_h + recalled)) + update * h]

    cell = _Cell(3, ["sigmoid", "tanh"], step, is_plain=bool(linear_before_reset))
    return _recur(b, cell, x, w, r, bias, lengths, [h], **attributes)


@translates("LSTM", restrictions=_RESTRICTIONS)
def lstm(
    b: Builder,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    h: Tensor | None,
    c: Tensor | None,
    peepholes: Tensor | None,
    *,
    input_forget: int = 0,
    **attributes: Any,
) -> list[Tensor]:
    def step(own: _Direction, gates: Tensor, states: Tensors) -> Tensors:
        (f, g, squash), (h, c) = own.activations, states
        sums = _split(b, gates + b.dense(h, own.state_weight, own.state_bias), 4, -1)

        def gate(which: int, c: Tensor) -> Tensor:
            if peepholes is None:
                return f(own.clip(sums[which]))
            return f(own.clip(sums[which] + c * _split(b, b.select(peepholes, 0, own.index), 3, 0)[which]))

        admit = gate(0, c)
        keep = 1 - admit if input_forget else gate(2, c)
        c = keep * c + admit * g(own.clip(sums[3]))
        return [gate(1, c) * squash(c), c]

    cell = _Cell(4, ["sigmoid", "tanh", "tanh"], step, is_plain=peepholes is None and not input_forget)
    return _recur(b, cell, x, w, r, bias, lengths, [h, c], **attributes)


def _split(b: Builder, x: Tensor, count: int, axis: int) -> list[Tensor]:
    each = x.shape[axis] // count
    return [b.narrow(x, axis, part * each, each) for part in range(count)]


def _recur(
    b: Builder,
    cell: _Cell,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    output_sequence: int = 0,
) -> list[Tensor]:
    """What the three operators share. Gives Y, and then each last state."""
    if direction not in _BACKWARD:
        raise InvalidModelError(f"{direction!r} is not a direction")
    count, per_direction = len(_BACKWARD[direction]), len(cell.activations)
    x = b.transpose(x, (1, 0, 2)) if layout else x
    (_, batch, width), size = x.shape, hidden_size or fixed(r.shape[-1], "the hidden size")
    w = _shaped(b, w, (count, cell.gates * size, dims.agree(width, w.shape[-1])))
    r = _shaped(b, r, (count, cell.gates * size, size))
    bias = _shaped(b, bias, (count, 2 * cell.gates * size), x.dtype)
    initial = [b.transpose(state, (1, 0, 2)) if layout and state is not None else state for state in initial]
    starts = [_shaped(b, state, (count, batch, size), x.dtype) for state in initial]
    if lengths is not None:
        lengths = b.cast(_shaped(b, lengths, (batch,)), INT64)
        lengths = b.guard(lengths, (lengths < 0) | (lengths > x.shape[0]), "a sequence length is out of range")
    names = [name.lower() for name in activations] or cell.activations * count
    if len(names) < count * per_direction:
        raise InvalidModelError(f"it needs {count * per_direction} activations")
    bound = _bind_activations(b, names, activation_alpha, activation_beta)

    def clipped(gates: Tensor) -> Tensor:
        return gates if clip is None else b.clip(gates, -clip, clip)

    results = []
    for index, backward in enumerate(_BACKWARD[direction]):
        mine = slice(index * per_direction, (index + 1) * per_direction)
        input_bias, state_bias = _split(b, b.select(bias, 0, index), 2, 0)
        own = _Direction(
            index, b.select(w, 0, index), b.select(r, 0, index), input_bias, state_bias, bound[mine], clipped
        )
        fused = _FUSED.get(tuple(names[mine])) if cell.is_plain and clip is None else None
        states = [b.select(state, 0, index) for state in starts]
        y, *ends = _forward(b, cell, own, fused, _reversed(b, x, lengths) if backward else x, lengths, states)
        results.append([_reversed(b, y, lengths) if backward else y, *ends])
    y, *ends = (b.stack(parts, -3) for parts in zip(*results))
    return [b.move_axis(result, -2, 0) if layout else result for result in (y, *ends)]


def _shaped(b: Builder, x: Tensor | None, shape: dims.Shape, dtype: Any = None) -> Tensor:
    """An input, which must have this shape. One that is omitted is zeros."""
    if x is None:
        return b.full(shape, 0, dtype)
    if x.rank != len(shape):
        raise InvalidModelError(f"an input of shape {x.shape} should have the shape {shape}")
    for axis, dim in enumerate(shape):
        dims.agree(x.shape[axis], dim)
        dims.meet(x.shape[axis], dim)
        x = b.reshape(x, x.shape_with(axis, dim))
    return x


def _bind_activations(b: Builder, names: Sequence[str], alphas: Floats, betas: Floats) -> list[Activation]:
    """Each function takes the next alpha and beta, if it has a use for them."""
    pending = {"alpha": iter(alphas), "beta": iter(betas)}
    bound: list[Activation] = []
    for name in names:
        if name not in _ACTIVATIONS:
            raise InvalidModelError(f"{name!r} is not an activation of recurrent operators")
        function, defaults = _ACTIVATIONS[name]
        parameters = {key: next(pending[key], value) for key, value in defaults.items()}
        if None in parameters.values():
            raise UnsupportedError(
                f"runtimes disagree on the defaults of its activation {name!r}",
                "set activation_alpha and activation_beta.",
            )
        bound.append(partial(function, b, **parameters))
    return bound


def _reversed(b: Builder, x: Tensor, lengths: Tensor | None) -> Tensor:
    """Time runs backward within each row's length. The padding stays where it is."""
    if lengths is None:
        return b.flip(x, 0)
    time = b.positions(x.shape[:2], 0)
    return _at_times(b, x, b.where(time < lengths, lengths - 1 - time, time))


def _at_times(b: Builder, x: Tensor, times: Tensor) -> Tensor:
    """x[times[..., row], row] for each row of the batch."""
    return b.take(b.flatten(x, 0, 2), times * x.shape[1] + b.arange(x.shape[1]))


def _forward(
    b: Builder,
    cell: _Cell,
    own: _Direction,
    fused: tuple[str, list[int]] | None,
    x: Tensor,
    lengths: Tensor | None,
    states: Tensors,
) -> list[Tensor]:
    """MXNet ignores lengths. So each row runs to the end, and its results are read off at its own last step."""
    if lengths is not None:
        counts = b.unsqueeze(b.positions(x.shape[:2], 0) < lengths, 2)
        x = b.where(counts, x, 0)  # a NaN in the padding would reach the gradients

    def step(items: Tensors, states: Tensors) -> tuple[Tensors, Tensors]:
        new = cell.step(own, items[0], states)
        return new[:1] if lengths is None else new, new

    # Whatever the fused operator gives as well is left out of the checkpoint.
    histories, ends = b.foreach([b.dense(x, own.input_weight, own.input_bias)], states, step)
    if fused and held(x.dtype) == FLOAT32:
        histories[0], *ends = _fused(b, own, *fused, x, states)
    if lengths is None:
        return [histories[0], *ends]
    has_steps = b.unsqueeze(lengths > 0, 1)
    last = [b.where(has_steps, _at_times(b, history, lengths - 1), 0) for history in histories]
    return [b.where(counts, histories[0], 0), *last]


def _fused(b: Builder, own: _Direction, mode: str, order: list[int], x: Tensor, states: Tensors) -> list[Tensor]:
    weights = own.input_weight, own.state_weight, own.input_bias, own.state_bias
    packed = b.concat([b.flatten(_split(b, weight, len(order), 0)[gate]) for weight in weights for gate in order], 0)
    starts, size = [b.unsqueeze(state, 0) for state in states], states[0].shape[1]
    results = [(x.shape_with(2, size), x.dtype), *((state.shape, x.dtype) for state in starts)]
    attrs = {"mode": mode, "state_size": size, "num_layers": 1, "state_outputs": True}
    y, *ends = b.node("RNN", [x, packed, *starts], results, attrs).outputs
    return [y, *(b.squeeze(end, 0) for end in ends)]
