"""Every case by name: small ones for tests, and published sizes for benchmarks."""

from functools import partial

from torch import nn

from . import (
    bigvgan,
    cnn,
    duration,
    fastspeech,
    feeds,
    hifigan,
    huggingface,
    melgan,
    regulators,
    stacking,
    transformer,
    vocos,
    wavenet,
)
from .case import Case

NO_FFT = dict.fromkeys(("torchscript", "torchscript-unfolded"), "it has neither complex tensors nor irfft")


def _vocoder(name, model, feed=feeds.mel, **small):
    return Case(name, partial(model, **small), feed), Case(name, model, feed)


def _wavenet(name, head):
    return _vocoder(name, partial(wavenet.WaveNet, head), partial(wavenet.feed, head=head), width=8)


def _wavenet_step(name, head, width):
    feed = partial(wavenet.step_feed, head=head, width=width)
    return Case(name, partial(wavenet.WaveNetStep, head, width), feed, ("output", "next_state"))


def _fastspeech(name, regulator):
    return Case(name, partial(fastspeech.FastSpeech, regulator), fastspeech.feed, ("mel", "durations"))


def _stacking(mode):
    model = partial(stacking.FrameStacking, mode)
    return Case(f"stacking_{mode.lower()}", model, stacking.feed, ("stacked", "stacked_padding"), (20, 13, 36, 8))


def _huggingface(name, feed=feeds.tokens, size="small"):
    return Case(name, partial(huggingface.HuggingFace, name, size), feed)


_SMALL_VOCODERS, _FULL_VOCODERS = zip(
    _vocoder("multiband_melgan", melgan.MultiBandMelGAN),
    _vocoder("melgan", melgan.MelGAN, width=64),
    _vocoder("hifigan_v1", hifigan.v1, width=64),
    _vocoder("hifigan_v2", hifigan.v2, width=32),
    _vocoder("hifigan_v3", hifigan.v3, width=32),
    _vocoder("parallel_wavegan", wavenet.ParallelWaveGAN, wavenet.parallel_wavegan_feed, width=8),
    _wavenet("wavenet_mulaw", wavenet.MU_LAW),
    _wavenet("wavenet_mixture", wavenet.MIXTURE),
    _vocoder("bigvgan", bigvgan.BigVGAN, width=16, rates=(4, 2), blocks=((3, ((1, 1),)), (7, ((3, 1),)))),
    _vocoder("vocos", vocos.Vocos, width=16, depth=2, size=64),
)

_SMALL = (
    *_SMALL_VOCODERS,
    Case("vocos_fft", partial(vocos.Vocos, 16, 2, 64, vocos.InverseSTFTByFFT), feeds.mel, unsupported=NO_FFT),
    _wavenet_step("wavenet_step_mulaw", wavenet.MU_LAW, 8),
    _wavenet_step("wavenet_step_mixture", wavenet.MIXTURE, 8),
    _fastspeech("fastspeech_gather", regulators.by_gather),
    _fastspeech("fastspeech_repeat", regulators.by_repeat),
    _fastspeech("fastspeech_loop", regulators.by_loop),
    Case("duration_lstm", partial(duration.DurationModel, nn.LSTM), duration.feed),
    Case("duration_gru", partial(duration.DurationModel, nn.GRU), duration.feed),
    *(_stacking(mode) for mode in ("VALID", "SAME", "CAUSAL")),
    Case("cnn", cnn.Classifier, feeds.image),
    Case("transformer", transformer.TransformerBlock, transformer.feed),
    *(_huggingface(name) for name in ("bert", "distilbert", "t5_encoder", "gpt2", "llama")),
    _huggingface("vit", huggingface.vit_feed),
    _huggingface("whisper_encoder", huggingface.whisper_feed),
    _huggingface("wav2vec2", huggingface.wav2vec2_feed),
)

_FULL = (
    *_FULL_VOCODERS,
    _wavenet_step("wavenet_step", wavenet.MIXTURE, 512),
    Case("resnet50", cnn.resnet50, lambda rng, batch, length: feeds.image(rng, batch, 224)),
    _huggingface("vit", partial(huggingface.vit_feed, side=224), "full"),
    _huggingface("gpt2", size="full"),
)

CASES = {case.name: case for case in _SMALL}
FULL_CASES = {case.name: case for case in _FULL}
