"""Attention and its relatives.

Their function bodies compute shapes in ways that need fixed sizes, and copy the keys and values for each query head.
"""

from __future__ import annotations

import functools

import numpy as np

from op_translations.core import Builder, Dim, InvalidModelError, Tensor, dims, dtypes, fixed, translates
from op_translations.core.control import Tensors
from op_translations.core.dtypes import BOOL, FLOAT32, FLOAT64
from op_translations.reshape import quotient


def split_heads(b: Builder, x: Tensor, heads: int | None) -> Tensor:
    """(batch, time, heads * size) as (batch, time, heads, size)."""
    if x.rank != 3 or not heads or heads < 0:
        raise InvalidModelError("it needs inputs of rank 3 with a number of heads, or else inputs of rank 4")
    return b.reshape(x, x.shape_with(2, heads, x.shape[2] // heads))


def inverse_root(b: Builder, size: Dim, dtype: np.dtype) -> Tensor:
    return b.cast(1 / b.unary("sqrt", b.from_dims(size, FLOAT64)), dtype)


@translates("Attention", handles_empty=True, restrictions="The softmax has at least float32's precision.")
def attention(
    b: Builder,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    key_counts: Tensor | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    if (past_key is None) != (past_value is None) or past_key is not None and key_counts is not None:
        raise InvalidModelError("past_key and past_value go together, and not with nonpad_kv_seqlen")
    if min(left_window_size, right_window_size) < -1 or qk_matmul_output_mode not in range(4):
        raise InvalidModelError("a window size or qk_matmul_output_mode is out of range")
    is_packed = q.rank != 4
    if is_packed:
        heads = q_num_heads, kv_num_heads, kv_num_heads
        q, k, v = (b.move_axis(split_heads(b, x, count), 2, 1) for x, count in zip((q, k, v), heads))
    first_query = b.from_dims(0)  # its position among the keys
    if past_key is not None and past_value is not None:
        first_query = b.from_dims(dims.logical(past_key.shape[2]))
        k, v = b.concat([past_key, k], 2), b.concat([past_value, v], 2)
    elif key_counts is not None:
        key_counts = b.reshape(key_counts, (key_counts.size, 1, 1, 1))
        first_query = key_counts - q.shape[2]

    # Each head of the keys serves a run of query heads, so it takes their rows as one matrix.
    _, query_heads, length, _ = q.shape
    dims.meet(query_heads, k.shape[1])
    stacked = k.shape[1], quotient(b, [query_heads], [k.shape[1]]) * length

    def stack(x: Tensor) -> Tensor:
        return b.reshape(x, (x.shape[0], *stacked, x.shape[3]))

    def unstack(x: Tensor) -> Tensor:
        return b.reshape(x, (x.shape[0], query_heads, length, x.shape[3]))

    factor = inverse_root(b, q.shape[3], q.dtype) if scale is None else scale
    products = unstack(b.matmul(stack(q * factor), b.transpose(k, (0, 1, 3, 2))))
    capped = softcap * b.unary("tanh", products / softcap) if softcap > 0 else products

    queries, keys = first_query + b.positions(products.shape, 2), b.arange(k.shape[2])
    rules = [keys <= queries] if is_causal else []
    rules += [queries - keys <= left_window_size] if left_window_size >= 0 else []
    rules += [keys - queries <= right_window_size] if right_window_size >= 0 else []
    rules += [] if key_counts is None else [keys < key_counts]
    bias = _bias(b, mask, rules, k.shape[2], q.dtype)
    # A query that sees no key gives zeros. Until then it sees them all, which keeps NaN out of the softmax.
    is_blind = b.constant(False)
    if mask is not None or key_counts is not None or left_window_size >= 0:
        is_blind = b.equal(b.reduce("max", bias, [-1], True), -np.inf)
    scores = stack(capped + b.where(is_blind, 0, bias))

    precise = softmax_precision is not None and dtypes.from_onnx(softmax_precision) == FLOAT64
    weights = b.cast(b.softmax(b.cast(scores, FLOAT64) if precise else scores, -1), q.dtype)
    y = b.where(is_blind, 0, unstack(b.matmul(weights, b.cast(v, q.dtype))))
    y = b.flatten(b.move_axis(y, 1, 2), 2) if is_packed else y
    return y, k, v, (products, capped, capped + bias, b.where(is_blind, 0, unstack(weights)))[qk_matmul_output_mode]


def _bias(b: Builder, mask: Tensor | None, rules: list[Tensor], keys: Dim, dtype: np.dtype) -> Tensor:
    """What is added to the scores: the mask, and minus infinity wherever a rule fails."""
    bias = b.constant(0, dtype)
    if mask is not None:
        mask = b.reshape(mask, mask.shape or (1,))
        dims.meet(mask.shape[-1], keys)
        # Before opset 24, a short mask can only broadcast.
        missing = dims.logical(keys - mask.shape[-1]) if b.call.opset >= 24 else 0
        mask = b.guard(mask, b.from_dims(missing) < 0, "its mask is longer than its keys")
        if mask.dtype == BOOL:
            rules = [*rules, b.pad_axis(mask, -1, 0, missing)]
        else:
            bias = b.pad_axis(b.cast(mask, dtype), -1, 0, missing, value=-np.inf)
    return b.where(functools.reduce(lambda x, y: x & y, rules), bias, -np.inf) if rules else bias


@translates("RotaryEmbedding")
def rotary_embedding(
    b: Builder,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int | None = None,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    heads, head_axis = (x, 1) if x.rank == 4 else (split_heads(b, x, num_heads), 2)
    if positions is not None:
        cos, sin = (b.take(table, b.checked_index(positions, table.shape[0])) for table in (cos, sin))
    size = heads.shape[3]
    rotated = rotary_embedding_dim or size
    misfit = [rotated - 2 * cos.shape[-1], rotated - 2 * sin.shape[-1], dims.maximum(rotated - size, 0)]
    heads = b.guard(heads, b.not_equal(b.from_dims(misfit), 0), "its caches must be half as wide as the rotated part")
    half, pair_axis = rotated // 2, 4 if interleaved else 3
    cos, sin = (b.unsqueeze(b.reshape(table, table.shape_with(-1, half)), head_axis) for table in (cos, sin))
    pairs = b.reshape(b.narrow(heads, 3, 0, rotated), heads.shape_with(3, *((half, 2) if interleaved else (2, half))))
    real, imaginary = (b.select(pairs, pair_axis, part) for part in (0, 1))
    turned = b.stack([cos * real - sin * imaginary, sin * real + cos * imaginary], pair_axis)
    turned = b.reshape(turned, heads.shape_with(3, rotated))
    return b.reshape(b.concat([turned, b.slice(heads, 3, rotated)], 3), x.shape)


@translates("LinearAttention")
def linear_attention(
    b: Builder,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    state: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    chunk_size: int = 64,
    kv_num_heads: int,
    q_num_heads: int,
    scale: float = 0.0,
    update_rule: str = "gated_delta",
) -> tuple[Tensor, Tensor]:
    rule = {"linear": (0, 0), "gated": (1, 0), "delta": (0, 1), "gated_delta": (1, 1)}.get(update_rule)
    if rule != (decay is not None, beta is not None):
        raise InvalidModelError(f"its decay and beta inputs do not fit the update rule {update_rule!r}")
    dtype, state_dtype = q.dtype, (q if state is None else state).dtype

    def by_step(x: Tensor, heads: int) -> Tensor:
        return b.move_axis(split_heads(b, b.cast(x, FLOAT32), heads), 1, 0)

    q, k, v = by_step(q, q_num_heads), by_step(k, kv_num_heads), by_step(v, kv_num_heads)
    steps, batch, _, size = q.shape
    q = b.reshape(
        q * (scale or inverse_root(b, size, FLOAT32)), q.shape_with(2, kv_num_heads, q_num_heads // kv_num_heads)
    )
    inputs = {"q": q, "k": b.unsqueeze(k, -1), "v": b.unsqueeze(v, -2)}
    if decay is not None:
        inputs["gate"] = b.unsqueeze(b.unary("exp", by_step(decay, kv_num_heads)), -1)
    if beta is not None:
        inputs["rate"] = b.unsqueeze(b.move_axis(b.cast(beta, FLOAT32), 1, 0), -1, -2)
    shape = (batch, kv_num_heads, size, v.shape[3])
    state = b.full(shape, 0, FLOAT32) if state is None else b.reshape(b.cast(state, FLOAT32), shape)

    def step(items: Tensors, states: Tensors) -> tuple[Tensors, Tensors]:
        now, (memory,) = dict(zip(inputs, items)), states
        memory, written = memory * now.get("gate", 1), now["v"]
        if "rate" in now:
            written = now["rate"] * (written - b.matmul(b.move_axis(now["k"], -1, -2), memory))
        memory = b.reshape(memory + now["k"] * written, shape)
        return [b.matmul(now["q"], memory)], [memory]

    if steps == 0:
        return b.empty((batch, 0, q_num_heads * v.shape[3]), dtype), b.cast(state, state_dtype)
    sequences = [b.reshape(x, x.shape_with(0, steps)) for x in inputs.values()]
    (y,), (state,) = b.foreach(sequences, [state], step)
    return b.cast(b.flatten(b.move_axis(y, 0, 1), 2), dtype), b.cast(state, state_dtype)


@translates("CausalConvWithState")
def causal_conv_with_state(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    state: Tensor | None = None,
    *,
    activation: str = "none",
) -> tuple[Tensor, Tensor]:
    if activation not in ("none", "silu", "swish"):
        raise InvalidModelError(f"{activation!r} is not one of its activations")
    channels, kept = fixed(weight.shape[0], "the number of channels"), fixed(weight.shape[2], "the kernel's size") - 1
    if state is None:
        padded = b.pad_axis(x, 2, kept, 0)
    else:
        padded = b.concat([b.reshape(state, state.shape_with(2, kept)), x], 2)
    y = x if x.is_empty else b.convolve(padded, weight, bias, [1], [1], [(0, 0)], channels)
    return y if activation == "none" else y * b.unary("sigmoid", y), b.narrow(padded, 2, padded.shape[2] - kept, kept)
