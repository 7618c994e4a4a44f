import numpy as np
import pytest

from onnx_mx_import import convert
from onnx_mx_import.loading import load_model
from onnx_mx_import.loading.file import open_model
from onnx_mx_import.verification.made_inputs import made_inputs
from onnx_mx_import.verification.reference import Reference
from tests.support.parity import run_onnxruntime
from tests.support.text_models import parse, weights


def feeds(proto):
    """Made inputs, each shown to be valid."""
    model = load_model(proto)
    made = list(made_inputs(model, convert(model).signature.inputs, Reference(open_model(proto), model, ["y"])))
    assert len(made) >= 2
    assert all(np.isfinite(run_onnxruntime(proto, feed)[0]).all() for feed in made)
    return made


def test_ids_span_their_table_and_masks_agree_with_lengths():
    text = """g (int64[b, t] ids, int64[b, t] mask, bool[b, t] padding, int64[b] lengths) => (float[b, t, 2] y) {
        small = Cast <to = 6> (ids) y = Gather(table, small)
    }"""
    made = feeds(parse(text, table=weights(50, 2)))
    assert 40 < max(feed["ids"].max() for feed in made) < 50
    for feed in made:
        length = feed["ids"].shape[1]
        assert feed["lengths"].max() == length
        np.testing.assert_array_equal(feed["mask"], np.arange(length) < feed["lengths"][:, None])
        np.testing.assert_array_equal(feed["padding"], feed["mask"] == 0)
    assert made[1]["padding"].any()


def test_sequence_lens_of_a_time_major_rnn():
    text = (
        """g (float[t, b, 2] x, int32[b] n) => (float[t, 1, b, 3] y) { y = RNN <hidden_size = 3> (x, w, r, "", n) }"""
    )
    made = feeds(parse(text, w=weights(1, 3, 2), r=weights(1, 3, 3)))
    assert all(feed["n"].max() == len(feed["x"]) for feed in made)
    assert any(len(set(feed["n"])) > 1 for feed in made)


@pytest.mark.parametrize("dims", ["b, 1, samples", "?, 1, ?", "b, 1, frames", 'b, 1, "5*frames - 5"'])
def test_dims_that_the_graph_ties(dims):
    text = f"""g (float[{dims}] noise, float[b, 1, frames] mel) => (float[b, 1, n] y) {{
        short = Conv(mel, two) long = ConvTranspose <strides = [5]> (short, five) y = Add(noise, long)
    }}"""
    made = feeds(parse(text, two=weights(1, 1, 2), five=weights(1, 1, 5)))
    assert all(feed["noise"].shape[2] == 5 * feed["mel"].shape[2] - 5 for feed in made)
    assert len({feed["mel"].shape for feed in made}) == 3


def test_a_model_that_needs_a_long_input():
    made = feeds(parse("g (float[b, 1, t] x) => (float[b, 1, n] y) { y = Conv(x, w) }", w=weights(1, 1, 400)))
    assert len({feed["x"].shape for feed in made}) == 3


def test_a_model_that_needs_positive_values():
    feeds(parse("g (float[n, 8] x) => (float[n, 8] y) { y = Log(x) }"))


def test_fixed_shapes_get_two_draws_and_both_branches():
    first, second = feeds(parse("g (float[9] x, bool c) => (float[9] y) { n = Neg(x) y = Where(c, x, n) }"))
    assert first["c"] != second["c"] and not np.array_equal(first["x"], second["x"])
