import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import onnx_mx_import
from tests.support import check_model, check_node, make_model, node_model, random_array, run_onnxruntime
from tests.support.differential import check_random_nodes, pick, seeded


def random_attention(rng, opset=23):
    batch, kv_heads, group, queries, keys, size, v_size, past = rng.integers(1, 4, 8).tolist()
    if opset == 23 and queries == 1:
        keys = 1  # onnxruntime lets a lone query see the whole cache and all new keys
    heads, total = kv_heads * group, keys
    shapes = (batch, heads, queries, size), (batch, kv_heads, keys, size), (batch, kv_heads, keys, v_size)
    inputs = [random_array(rng, shape) for shape in shapes] + [None] * 3
    keywords = {"opset": opset, "is_causal": pick(rng, 0, 1)} | pick(rng, {}, {"scale": 0.7}, {"softcap": 1.5})
    if rng.random() < 0.5:
        inputs[:3] = (x.transpose(0, 2, 1, 3).reshape(batch, x.shape[2], -1) for x in inputs[:3])
        keywords |= {"q_num_heads": heads, "kv_num_heads": kv_heads}
    if rng.random() < 0.5:
        inputs[4:] = (random_array(rng, (batch, kv_heads, past, width)) for width in (size, v_size))
        total += past
        # ONNX's evaluator caps the products in mode 0 too, against the specification.
        keywords |= {
            "outputs": 4,
            "qk_matmul_output_mode": pick(rng, int("softcap" in keywords), 2, 3) if opset > 23 else 3,
        }
    elif opset > 23 and rng.random() < 0.5:
        inputs.append(rng.integers(0, keys + 1, batch))
    if rng.random() < 0.7:
        front = pick(rng, (), (batch, 1), (batch, heads), (1, 1))
        width = rng.integers(1, total + 1) if opset > 23 else total
        inputs[3] = random_array(rng, (*front, queries, width), pick(rng, "bool", "float32"))
    if opset > 24:
        keywords |= {"left_window_size": pick(rng, -1, 0, 2), "right_window_size": pick(rng, -1, 0, 1)}
    return "Attention", inputs, keywords


def random_rotation(rng):
    batch, heads, steps, half = rng.integers(1, 4, 4).tolist()
    rest = pick(rng, 0, 2)
    size = 2 * half + rest
    x = random_array(rng, pick(rng, (batch, heads, steps, size), (batch, steps, heads * size)))
    positions = pick(rng, None, rng.integers(0, 9, (batch, steps)))
    tables = [random_array(rng, (batch, steps, half) if positions is None else (9, half)) for _ in range(2)]
    keywords = {"interleaved": pick(rng, 0, 1), "num_heads": heads, "rotary_embedding_dim": 2 * half if rest else 0}
    return "RotaryEmbedding", [x, *tables, positions], keywords | {"opset": 23}


def random_linear_attention(rng):
    batch, steps, kv_heads, group, size, v_size = rng.integers(1, 4, 6).tolist()
    rule = pick(rng, "linear", "gated", "delta", "gated_delta")
    inputs = [random_array(rng, (batch, steps, kv_heads * width)) for width in (group * size, size, v_size)]
    inputs += [
        pick(rng, None, random_array(rng, (batch, kv_heads, size, v_size))),
        -rng.random((batch, steps, kv_heads * pick(rng, 1, size)), "float32") if "gated" in rule else None,
        rng.random((batch, steps, pick(rng, 1, kv_heads)), "float32") if "delta" in rule else None,
    ]
    keywords = {"q_num_heads": kv_heads * group, "kv_num_heads": kv_heads, "scale": pick(rng, 0.0, 0.3)}
    return "LinearAttention", inputs, keywords | {"update_rule": rule, "outputs": 2, "opset": 27}


def random_causal_conv(rng):
    batch, channels, steps, kernel = rng.integers(1, 5, 4).tolist()
    shapes = (batch, channels, steps), (channels, 1, kernel), (channels,), (batch, channels, kernel - 1)
    x, weight, bias, state = (random_array(rng, shape) for shape in shapes)
    keywords = {"activation": pick(rng, "none", "silu"), "constants": pick(rng, [], [1, 2]), "outputs": 2, "opset": 27}
    inputs = [x, weight, pick(rng, None, bias), pick(rng, None, state)]
    return "CausalConvWithState", inputs, keywords | {"dynamic": pick(rng, False, {0: [0, 2]})}


def random_gate(rng):
    x, y = (random_array(rng, (2, 5)) for _ in range(2))
    return *pick(rng, ("Swish", [x]), ("SwiGLU", [x, y])), {"alpha": pick(rng, 1.0, 0.4), "opset": 28}


@pytest.mark.parametrize(("make", "count"), [(random_attention, 20), (random_rotation, 12)])
def test_against_onnxruntime(make, count):
    check_random_nodes(make, count)


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (lambda rng: random_attention(rng, pick(rng, 24, 25)), 24),
        (random_linear_attention, 12),
        (random_causal_conv, 12),
        (random_gate, 4),
    ],
)
def test_against_onnx(make, count):
    """For the newest forms, ONNX's own evaluator stands in for onnxruntime."""
    for seed, rng in seeded(count):
        op_type, inputs, keywords = make(rng)
        model, feeds = node_model(op_type, inputs, **{"dynamic": bool(seed % 2)} | keywords)
        check_model(model, feeds, expected=[ReferenceEvaluator(model).run(None, feeds)])


def test_decoding_from_an_empty_cache():
    node = helper.make_node("Attention", ["q", "k", "k", "", "past", "past"], ["y", "keys", "values"], is_causal=1)
    shapes = {"q": [1, 4, "new", 8], "k": [1, 2, "new", 8], "past": [1, 2, "old", 8]}
    model = make_model([node], {name: ("float32", shape) for name, shape in shapes.items()}, node.output, opset=23)
    rng, runner = np.random.default_rng(0), onnx_mx_import.load(model)
    q, k = random_array(rng, (1, 4, 5, 8)), random_array(rng, (1, 2, 5, 8))
    whole, *_ = runner.run({"q": q, "k": k, "past": k[:, :, :0]})
    last, keys, _ = runner.run({"q": q[:, :, 4:], "k": k[:, :, 4:], "past": k[:, :, :4]})
    np.testing.assert_allclose(last, whole[:, :, 4:], atol=1e-6)
    np.testing.assert_array_equal(keys, k)


def test_a_mask_one_key_wide_broadcasts_in_opset_23():
    rng = np.random.default_rng(0)
    inputs = [random_array(rng, (1, 2, 3, 4)) for _ in range(3)]
    model, feeds = node_model("Attention", [*inputs, np.ones((3, 1), bool)], opset=23, dynamic={3: [1]})
    check_model(model, feeds, expected=[run_onnxruntime(*node_model("Attention", inputs, opset=23))])


def test_a_shape_template_with_two_readers_survives_binding():
    """Concat leaves these in oneDNN's layout, in memory that the planner hands on to the template."""
    rng = np.random.default_rng(0)
    q, k, v, past_key, past_value = (
        random_array(rng, (3, *shape)) for shape in ((4, 2, 2), (2, 3, 2), (2, 3, 1), (2, 1, 2), (2, 1, 1))
    )
    check_node("Attention", [q, k, v, None, past_key, past_value], is_causal=1, outputs=4, opset=24, dynamic=True)


def test_a_cache_that_turns_out_empty():
    nodes = [
        helper.make_node("Slice", ["x", "one", "end", "axis"], ["past"]),
        helper.make_node("Attention", ["x", "x", "x", "", "past", "past"], ["y", "keys", "values"], is_causal=1),
    ]
    constants = {"one": [1], "end": [99], "axis": [2]}
    model = make_model(nodes, {"x": ("float32", [1, 2, "n", 4])}, nodes[1].output, constants, opset=23)
    rng = np.random.default_rng(0)
    check_model(model, *({"x": random_array(rng, (1, 2, length, 4))} for length in (1, 3)))
