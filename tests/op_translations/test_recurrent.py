import mxnet as mx
import numpy as np
import pytest
import torch
from onnx.reference import ReferenceEvaluator

import onnx_mx_import
from op_translations.core.errors import UnsupportedError
from tests.support import assert_close, check_model, node_model, random_array, run_onnxruntime
from tests.support.differential import check_random_nodes, pick
from tests.support.scripts import assert_stops, floats, script

# The numbers of gates, states and activations.
CELLS = {"RNN": (1, 1, 1), "GRU": (3, 1, 2), "LSTM": (4, 2, 3)}
PARAMETERS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1, "Elu": 1}
PARAMETERS |= {"ThresholdedRelu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}


def cell_inputs(rng, op_type, directions=1, length=5, batch=2, width=3, size=4):
    gates, states, _ = CELLS[op_type]
    weights = [random_array(rng, (directions, *shape)) / 2 for shape in ((gates * size, width), (gates * size, size))]
    bias = random_array(rng, (directions, 2 * gates * size))
    lengths = rng.integers(0, length + 1, batch).astype("int32")
    starts = [random_array(rng, (directions, batch, size)) for _ in range(states)]
    return [random_array(rng, (length, batch, width)), *weights, bias, lengths, *starts]


def random_cell(rng):
    op_type, direction = pick(rng, *CELLS), pick(rng, "forward", "reverse", "bidirectional")
    directions, size, (_, states, functions) = 1 + (direction == "bidirectional"), pick(rng, 1, 4, 16), CELLS[op_type]
    inputs = cell_inputs(rng, op_type, directions, pick(rng, 1, 2, 6), pick(rng, 1, 3), pick(rng, 1, 5), size)
    inputs[3:] = [pick(rng, None, x) for x in inputs[3:]]
    keywords = {"direction": direction, "hidden_size": size, "outputs": 1 + states, "opset": pick(rng, 7, 14, 22)}
    keywords["constants"] = pick(rng, (), (1, 2, 3), (1, 2, 3, 7))
    keywords["dynamic"] = pick(rng, False, True, {0: (0, 1), 4: (0,), 5: (1,), 6: (1,)})
    if op_type == "GRU":
        keywords["linear_before_reset"] = pick(rng, 0, 1)
    if op_type == "LSTM":
        inputs.append(pick(rng, None, None, random_array(rng, (directions, 3 * size))))
        keywords["input_forget"] = pick(rng, 0, 0, 0, 1)
    if rng.random() < 0.2:
        keywords["clip"] = 0.7
    if rng.random() < 0.3:
        names = keywords["activations"] = [pick(rng, *PARAMETERS) for _ in range(directions * functions)]
        if functions > 1:  # with unbounded gates the states overflow
            names[::functions] = [pick(rng, "Sigmoid", "HardSigmoid", "Softsign") for _ in range(directions)]
        for count, key in enumerate(("activation_alpha", "activation_beta"), 1):
            # onnxruntime's RNN wants a value for every function.
            if values := [rng.uniform(0.1, 0.5) for name in names if PARAMETERS[name] >= count or op_type == "RNN"]:
                keywords[key] = values
    return op_type, inputs, keywords


def test_random_cells():
    check_random_nodes(random_cell, 40)


def plain(op_type, inputs, **keywords):
    keywords |= {"linear_before_reset": 1} if op_type == "GRU" else {}
    return node_model(op_type, inputs, **{"hidden_size": 4, "outputs": 1 + CELLS[op_type][1]} | keywords)


@pytest.mark.parametrize("op_type", CELLS)
def test_the_fused_operator_follows_new_weights_and_lengths(op_type):
    """MXNet's own operator ignores lengths."""
    cases = [cell_inputs(np.random.default_rng(seed), op_type, 2, length) for seed, length in enumerate((5, 5, 1))]
    models, feeds = zip(*(plain(op_type, x, direction="bidirectional", dynamic={0: [0]}) for x in cases))
    assert '"op":"RNN"' in check_model(models[0], *feeds).symbol_json


def test_gru_resets_before_the_product_by_default():
    """MXNet's own operator always resets after it."""
    model, feeds = node_model("GRU", cell_inputs(np.random.default_rng(0), "GRU")[:4], hidden_size=4)
    assert '"op":"RNN"' not in check_model(model, feeds).symbol_json


@pytest.mark.parametrize("op_type", CELLS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_batch_first(op_type, dtype):
    inputs = cell_inputs(np.random.default_rng(0), op_type, 2)
    y, *ends = run_onnxruntime(*plain(op_type, inputs, direction="bidirectional"))
    inputs = [x.swapaxes(0, 1) if slot in (0, 5, 6) else x for slot, x in enumerate(inputs)]
    inputs = [x.astype(dtype) if x.dtype.kind == "f" else x for x in inputs]
    expected = [x.astype(dtype) for x in (y.transpose(2, 0, 1, 3), *(end.swapaxes(0, 1) for end in ends))]
    check_model(*plain(op_type, inputs, direction="bidirectional", layout=1), expected=[expected])


def test_a_default_that_runtimes_disagree_on_is_refused():
    model, _ = plain("RNN", cell_inputs(np.random.default_rng(0), "RNN"), activations=["Affine"])
    with pytest.raises(UnsupportedError, match="activation_alpha"):
        onnx_mx_import.convert(model)


def test_the_first_opset():
    inputs = cell_inputs(np.random.default_rng(0), "LSTM")[:4]
    expected = ReferenceEvaluator(plain("LSTM", inputs, outputs=2)[0]).run(None, plain("LSTM", inputs)[1])
    check_model(*plain("LSTM", inputs, outputs=2, opset=1, output_sequence=1), expected=[expected])


@pytest.mark.parametrize("output", ["y", "h", "c"])
def test_one_output_after_a_convolution(output):
    _, w, r, *_ = cell_inputs(np.random.default_rng(0), "LSTM", width=16)
    text = "f = Conv(x, k) t = Transpose<perm=[2,0,1]>(f) y, h, c = LSTM<hidden_size=4>(t, w, r)"
    model = script("float[B, 16, T] x", output, text, k=floats(16, 16, 1) / 4, w=w, r=r)
    check_model(model, *({"x": floats(batch, 16, length)} for batch, length in ((1, 1), (2, 7), (1, 9))))


@pytest.mark.parametrize("length", [-1, 6])
def test_a_length_out_of_range_stops_the_run(length):
    model, feeds = plain("RNN", cell_inputs(np.random.default_rng(0), "RNN"))
    assert_stops(model, feeds | {"x4": np.array([1, length], "int32")}, "sequence length is out of range")


def test_gradients_of_peepholes_add_up_over_the_steps():
    rng = np.random.default_rng(0)
    inputs = [*cell_inputs(rng, "LSTM")[:4], None, None, None, random_array(rng, (1, 12))]

    def model(nudge=0):
        return plain("LSTM", [*inputs[:7], inputs[7] + nudge], constants=(1, 2, 3, 7), outputs=1)

    block, nudge = onnx_mx_import.import_to_gluon(model()[0], trainable=True), random_array(rng, (1, 12)) / 100
    with mx.autograd.record():
        y = block(mx.nd.array(inputs[0]))
    y.backward()
    high, low = (run_onnxruntime(*model(sign * nudge))[0].sum() for sign in (1, -1))
    assert (block.params["x7"].grad().asnumpy() * nudge).sum() == pytest.approx((high - low) / 2, rel=1e-2)


@pytest.mark.parametrize("op_type", CELLS)
@pytest.mark.parametrize("form", [{}, {"clip": 99.0}], ids=["fused", "stepwise"])
@pytest.mark.parametrize("lengths", [None, np.array([5, 3], "int32")])
def test_gradients_match_pytorch(op_type, form, lengths):
    x, w, r, bias, *_ = cell_inputs(np.random.default_rng(0), op_type, 2)
    model, feeds = plain(op_type, [x, w, r, bias, lengths], constants=(1, 2, 3), direction="bidirectional", **form)
    block = onnx_mx_import.import_to_gluon(model, trainable=True)
    with mx.autograd.record():
        loss = sum((y * y).sum() for y in block(*(mx.nd.array(a, dtype=a.dtype) for a in feeds.values())))
    loss.backward()

    weights = [torch.tensor(a, requires_grad=True) for a in (w, r, bias)]
    order = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}[op_type]
    cell = getattr(torch.nn, op_type)(3, 4, bidirectional=True)
    parts = [part for d in range(2) for part in (weights[0][d], weights[1][d], *weights[2][d].chunk(2))]
    named = {n: torch.cat([p.chunk(len(order))[g] for g in order]) for (n, _), p in zip(cell.named_parameters(), parts)}
    packed = torch.nn.utils.rnn.pack_padded_sequence(torch.tensor(x), [5, 5] if lengths is None else lengths)
    y, ends = torch.func.functional_call(cell, named, (packed,))
    sum(z.square().sum() for z in (y.data, *(ends if op_type == "LSTM" else [ends]))).backward()
    assert_close([block.params[f"x{slot}"].grad().asnumpy() for slot in (1, 2, 3)], [a.grad.numpy() for a in weights])
