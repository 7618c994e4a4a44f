import json

import numpy as np
import onnx
import pytest

from onnx_mx_import import api, convert, translates, verify
from onnx_mx_import.loading import load_model
from op_translations import load_translations
from op_translations.core.errors import UsageError
from op_translations.core.registry import TRANSLATIONS
from tests.support.text_models import parse, small_vocoder, weights

MEL = {"mel": weights(1, 4, 9)}
NOISY = """g (float[n, 3] x, float[1] scale) => (float[n, 3] y) {
    gate = Sigmoid(x) noise = RandomNormalLike(x) scaled = Mul(noise, scale) y = Add(gate, scaled)
}"""


@pytest.fixture
def wrong_sigmoid(monkeypatch):
    """Translates Sigmoid as another operator. `when` looks at the conversion's options."""

    def sabotage(op_type="HardSigmoid", when=lambda options: True):
        def wrongly(model, **options):
            nodes = [node for node in load_model(model).graph.nodes if node.op_type == "Sigmoid" and when(options)]
            for node in nodes:
                node.op_type = op_type
            checkpoint = convert(model, **options)
            for node in nodes:
                node.op_type = "Sigmoid"
            return checkpoint

        monkeypatch.setattr(api, "convert", wrongly)

    return sabotage


def test_a_right_model_passes_at_several_sizes():
    report = verify(small_vocoder())
    assert report and report.status == "pass" and report.first_divergence is None
    assert [run.input_shapes["mel"] for run in report.runs] == [(1, 4, 13), (2, 4, 21), (1, 4, 131)]


def test_a_wrong_translation_is_named(monkeypatch):
    load_translations()
    monkeypatch.setitem(TRANSLATIONS, ("", "Sigmoid"), {})
    translates("Sigmoid")(lambda b, x: x * 0.25 + 0.5)
    report = verify(small_vocoder(), tensors=True)
    first = report.first_divergence
    assert not report and report.status == "mismatch"
    assert (first.tensor, first.node, first.operator) == ("gate", "node1", "Sigmoid") and 1e-3 < first.error < 1
    assert [(row.tensor, row.status) for row in report.tensors][:2] == [("hidden", "pass"), ("gate", "mismatch")]
    assert all(word in str(report) for word in ("MISMATCH", "gate", "node1", "Sigmoid", f"{first.error:.1e}"))


def test_a_fault_that_hides_when_every_tensor_is_an_output(wrong_sigmoid):
    wrong_sigmoid(when=lambda options: "gate" not in options.get("outputs", []))
    report = verify(small_vocoder())
    assert report.first_divergence.tensor == "wide" and "--no-optimize" in report.notes[0]


def test_a_checkpoint_of_another_model():
    report = verify(small_vocoder(), checkpoint=convert(small_vocoder(seed=1)))
    assert (report.status, report.first_divergence.tensor) == ("mismatch", "audio")
    assert "another model" in report.notes[0]


def test_nan_is_a_mismatch_and_stays_out_of_json(wrong_sigmoid):
    wrong_sigmoid("Log")
    report = verify(small_vocoder())
    assert report.first_divergence.error == np.inf and "NaN" in report.first_divergence.detail
    json.dumps(report.to_dict(), allow_nan=False)


def test_the_tolerance_can_be_set(wrong_sigmoid):
    wrong_sigmoid()
    assert verify(small_vocoder(), tolerance=0.9)


def test_external_data_large_small_and_in_attributes(tmp_path):
    text = """g (float[n, 200] x) => (float[n, 2, 100] y) {
        c = Constant <value = float[1] {2.0}> () a = MatMul(x, w) b = Mul(a, c) y = Reshape(b, shape)
    }"""
    model = parse(text, w=weights(200, 200), shape=np.int64([0, 2, 100]), unused=weights(200, 200))
    model.graph.node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(np.float32([2])))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, convert_attribute=True)
    assert all(row.status == "pass" for row in verify(tmp_path / "m.onnx", tensors=True).tensors)
    assert verify(tmp_path / "m.onnx")


def test_own_inputs(tmp_path):
    np.savez(tmp_path / "x.npz", mel=weights(3, 4, 2))
    report = verify(small_vocoder(), [MEL, tmp_path / "x.npz"])
    assert report and [run.input_shapes["mel"] for run in report.runs] == [(1, 4, 9), (3, 4, 2)]
    assert "one size" in verify(small_vocoder(), MEL).notes[0]


@pytest.mark.parametrize("inputs", [{"other": MEL["mel"]}, {"mel": MEL["mel"][0]}, {"mel": np.zeros((1, 4, 9))}])
def test_own_inputs_that_do_not_fit(inputs):
    with pytest.raises(UsageError, match="mel"):
        verify(small_vocoder(), inputs)


@pytest.mark.parametrize("inputs", [[], MEL["mel"], [MEL["mel"]]])
def test_inputs_of_another_kind(inputs):
    with pytest.raises(UsageError, match="dict of arrays"):
        verify(small_vocoder(), inputs)


def test_random_operators_never_pass():
    report = verify(parse(NOISY), tensors=True)
    assert not report and report.status == "inconclusive" and "random" in report.reason
    assert [row.status for row in report.tensors] == ["pass"] + ["inconclusive"] * 3


def test_a_single_random_bit_does_not_pass_by_chance():
    text = "g (float[1] x) => (bool[1] y) { r = RandomUniformLike(x) y = Less(r, half) }"
    assert verify(parse(text, half=np.float32(0.5))).status == "inconclusive"


def test_inputs_that_silence_the_noise():
    report = verify(parse(NOISY), {"x": weights(5, 3), "scale": np.float32([0])}, tensors=True)
    assert report and [row.status for row in report.tensors] == ["pass", "inconclusive", "pass", "pass"]


def test_a_fault_before_the_noise_is_still_found(wrong_sigmoid):
    wrong_sigmoid()
    report = verify(parse(NOISY))
    assert (report.status, report.first_divergence.tensor) == ("mismatch", "gate")


def test_a_model_that_amplifies_rounding_is_not_judged():
    text = "g (float[n, 64] x) => (float[n, 64] y) { a = MatMul(x, w) b = Tanh(a) c = Mul(b, big) y = Sin(c) }"
    report = verify(parse(text, w=weights(64, 64), big=np.float32(1e6)))
    assert (report.status, report.first_divergence.tensor) == ("inconclusive", "y") and "rounding" in report.reason


@pytest.mark.parametrize(("shift", "status"), [(2e-5, "inconclusive"), (0.5, "mismatch")])
def test_one_value_that_is_quantised_the_other_way(shift, status, monkeypatch):
    load_translations()
    monkeypatch.setitem(TRANSLATIONS, ("", "Neg"), {})
    translates("Neg")(lambda b, x: -x + shift)
    text = "g (float[3] x) => (float[3] y) { n = Neg(x) q = QuantizeLinear(n, step) y = DequantizeLinear(q, step) }"
    report = verify(parse(text, step=np.float32(1)), {"x": -np.float32([1.49999, 3.2, 100.2])})
    assert (report.status, report.first_divergence.tensor) == (status, "q" if status == "inconclusive" else "n")


@pytest.mark.parametrize(
    ("model", "inputs", "reason"),
    [
        (parse("g (float[n] x) => (float[n] y) { a = Abs(x) b = Neg(a) y = Sqrt(b) }"), None, "No valid inputs"),
        (parse("g (float[n] x) => (float[n] y) { y = Add(x, x) }", opset=6), None, "cannot load the model"),
        (parse("g (int64[n] i) => (float[n] y) { y = Gather(w, i) }", w=weights(3)), {"i": np.int64([3])}, "refuses"),
        (parse("g (float[n] x) => (float[n] y) { y = Sqrt(x) }"), {"x": np.float32([-1])}, "prove nothing"),
    ],
)
def test_with_nothing_to_compare_it_says_so(model, inputs, reason):
    report = verify(model, inputs)
    assert report.status == "inconclusive" and reason in report.reason


def test_the_plot_shows_layers_and_audio(wrong_sigmoid, tmp_path):
    wrong_sigmoid()
    report = verify(small_vocoder(), tensors=True)
    assert [len(signal) for signal in report.waveforms["audio"]] == [13 * 32] * 2
    report.plot(tmp_path / "p.svg")
    picture = (tmp_path / "p.svg").read_text()
    assert all(title in picture for title in ("First divergence: gate", "Waveform of audio", "cycles / sample"))
    with pytest.raises(UsageError, match="Cannot write the plot"):
        report.plot(tmp_path / "absent" / "p.png")


def test_scores_are_not_audio():
    assert verify(parse("g (float[n, 1000] x) => (float[n, 1000] y) { y = Softmax(x) }")).waveforms == {}
