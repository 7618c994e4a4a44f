"""The vocoders, narrow for tests and at their published sizes for benchmarks."""

from functools import partial

from . import feeds, hifigan, melgan, wavenet
from .case import Case


def _vocoders(name, model, width, feed=feeds.mel):
    """The case at the given width, and at the model's default one."""
    return tuple(Case(name, make, feed) for make in (partial(model, width=width), model))


def _wavenets(name, head):
    return _vocoders(name, partial(wavenet.WaveNet, head), 8, partial(wavenet.feed, head=head))


def _wavenet_step(name, head, width):
    feed = partial(wavenet.step_feed, head=head, width=width)
    return Case(name, partial(wavenet.WaveNetStep, head, width), feed, ("output", "next_state"))


SMALL, FULL = zip(
    _vocoders("multiband_melgan", melgan.MultiBandMelGAN, 384),
    _vocoders("melgan", melgan.MelGAN, 64),
    _vocoders("hifigan_v1", hifigan.v1, 64),
    _vocoders("hifigan_v2", hifigan.v2, 32),
    _vocoders("hifigan_v3", hifigan.v3, 32),
    _vocoders("parallel_wavegan", wavenet.ParallelWaveGAN, 8, wavenet.parallel_wavegan_feed),
    _wavenets("wavenet_mulaw", wavenet.MU_LAW),
    _wavenets("wavenet_mixture", wavenet.MIXTURE),
    tuple(_wavenet_step("wavenet_step", wavenet.MIXTURE, width) for width in (8, 512)),
)
