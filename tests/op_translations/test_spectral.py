import numpy as np
import pytest

from tests.support import check_model, check_node, node_model, random_array
from tests.support.differential import check_random_nodes, pick, random_shape, seeded
from tests.support.scripts import assert_stops, floats


def numpy_dft(x, length=None, axis=1, inverse=0, onesided=0):
    z = x[..., 0].astype(float) + (1j * x[..., 1] if x.shape[-1] == 2 else 0)
    y = getattr(np.fft, "i" * inverse + "r" * onesided + "fft")(z, length, axis)
    return np.stack([y] if inverse and onesided else [y.real, y.imag], -1).astype(x.dtype)


def test_random_transforms():
    for _, rng in seeded(24):
        inverse, onesided, shape = pick(rng, 0, 1), pick(rng, 0, 1), random_shape(rng, 1, 4, 7)
        axis = int(rng.integers(len(shape)))
        x = random_array(rng, (*shape, 1 + inverse if onesided else pick(rng, 1, 2)), pick(rng, "float32", "float64"))
        length = pick(rng, None if shape[axis] > 1 else 1, int(rng.integers(1, 12)), 300)
        inputs, form = [x, length], {"inverse": inverse, "onesided": onesided}
        signed_axis = axis - pick(rng, 0, x.ndim)
        inputs, keywords = pick(rng, (inputs, {"axis": signed_axis, "opset": 17}), ([*inputs, signed_axis], {}))
        constants, dynamic = pick(rng, (1, 2), (1, 2), (2,)), pick(rng, False, {0: range(len(shape))})
        model, feeds = node_model("DFT", inputs, constants=constants, dynamic=dynamic, **form | keywords)
        expected = [[numpy_dft(x, length, axis, **form)]]
        check_model(model, feeds, expected=expected, dynamic_shapes=1 not in constants, tolerance=1e-5)


@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (0, 1), (1, 1)])
def test_one_checkpoint_takes_short_and_long_signals(inverse, onesided):
    signals = [floats(2, length, 1 + inverse) for length in (2, 64, 65, 129, 8193, 30011)]
    model, _ = node_model("DFT", signals[:1], dynamic={0: [1]}, inverse=inverse, onesided=onesided)
    expected = [[numpy_dft(x, inverse=inverse, onesided=onesided)] for x in signals]
    check_model(model, *({"x0": x} for x in signals), expected=expected, tolerance=1e-6, ways=["gluon", "module"])


def test_a_long_fixed_transform_stores_no_matrix():
    checkpoint = check_node("DFT", [floats(2, 4096, 1)], onesided=1, tolerance=1e-5)
    assert sum(x.nbytes for x in checkpoint.arg_params.values()) < 2**21


def test_random_stfts():
    """NumPy is the reference: onnxruntime is off by 1e-4 unless the length is a power of two."""
    for _, rng in seeded(20):
        length, step, onesided = pick(rng, 4, 7, 16, 400), pick(rng, 1, 2, 4, 160), pick(rng, 0, 1)
        shape = pick(rng, 1, 2), length + rng.integers(40), 1 if onesided else pick(rng, 1, 2)
        signal = random_array(rng, shape, pick(rng, "float32", "float64"))
        window = pick(rng, None, random_array(rng, (length,), signal.dtype))
        inputs = [signal, step, window, length if window is None else pick(rng, None, length)]
        constants, dynamic = pick(rng, (1, 2, 3), (1, 2, 3), (1, 3), (2, 3), ()), pick(rng, False, {0: (0, 1)})
        model, feeds = node_model("STFT", inputs, constants=constants, dynamic=dynamic, onesided=onesided)
        frames = np.stack([signal[:, start : start + length] for start in range(0, shape[1] - length + 1, step)], 1)
        expected = numpy_dft(frames if window is None else frames * window[:, None], axis=2, onesided=onesided)
        check_model(model, feeds, expected=[[expected]], dynamic_shapes=1 not in constants, tolerance=1e-5)


def test_stft_follows_the_length_of_the_signal():
    model, _ = node_model("STFT", [floats(1, 16, 1), 4, floats(16)], constants=(1, 2), dynamic={0: (0, 1)})
    check_model(model, *({"x0": floats(2, length, 1)} for length in (16, 19, 20, 101)))
    for length in 1, 11, 12, 15:
        assert_stops(model, {"x0": floats(2, length, 1)}, "stopped")


def test_bad_sizes_stop_the_run():
    model, feeds = node_model("STFT", [floats(1, 9, 1), 3, None, 8], constants=(3,), dynamic={0: [1]})
    assert_stops(model, feeds | {"x1": np.array(0)}, "frame step must be positive")
    model, feeds = node_model("DFT", [floats(1, 9, 1), -3])
    assert_stops(model, feeds, "length must be positive")


def random_window(rng):
    keywords = {"periodic": pick(rng, 0, 1), "output_datatype": pick(rng, 1, 11), "dynamic_shapes": True}
    return pick(rng, "HannWindow", "HammingWindow", "BlackmanWindow"), [rng.integers(3, 500)], keywords


def random_mel_matrix(rng):
    rate = pick(rng, 8000, 16000, 22050)
    edges = np.float32(rng.uniform(0, 300)), np.float32(rng.uniform(0.2, 0.5) * rate)
    return "MelWeightMatrix", [pick(rng, 1, 8, 80), pick(rng, 16, 63, 512), rate, *edges], {"dynamic_shapes": True}


@pytest.mark.parametrize("make", [random_window, random_mel_matrix])
def test_random_tables(make):
    check_random_nodes(make, 12)
