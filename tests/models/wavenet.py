"""Stacks of gated dilated layers: Parallel WaveGAN, and WaveNet both teacher-forced and sample by sample."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import weight_norm

from .feeds import MELS, normal
from .layers import conv

PWG_RATES = (4, 4, 4, 4)
WAVENET_RATES = (5, 4, 2)
WAVENET_DILATIONS = (1, 2, 4, 8, 16, 32) * 4
CONDITIONING = 63
MU_LAW = 256
MIXTURE = 30


class Upsampler(nn.Module):
    """Repeats each frame, then smooths along time with one filter for all channels."""

    def __init__(self, rates):
        super().__init__()
        self.layers = nn.Sequential()
        for rate in rates:
            self.layers.append(nn.Upsample(scale_factor=(1, rate), mode="nearest"))
            self.layers.append(weight_norm(nn.Conv2d(1, 1, (1, 2 * rate + 1), padding=(0, rate), bias=False)))

    def forward(self, frames):
        return self.layers(frames.unsqueeze(1)).squeeze(1)


class GatedLayer(nn.Module):
    def __init__(self, width, gate, skip, conditioning, dilation, causal):
        super().__init__()
        self.dilation, self.causal = dilation, causal
        self.dilated = conv(width, gate, 3, dilation=dilation, padding=2 * dilation if causal else dilation)
        self.condition = conv(conditioning, gate, 1, bias=False)
        self.residual = conv(gate // 2, width, 1)
        self.skip = conv(gate // 2, skip, 1)

    def forward(self, x, condition):
        mixed = self.dilated(x)
        return self._gate(x, mixed[:, :, : x.size(-1)] if self.causal else mixed, condition)

    def step(self, window, condition):
        """One sample, from the layer's last 2 * dilation + 1 inputs."""
        mixed = F.conv1d(window[:, :, :: self.dilation], self.dilated.weight, self.dilated.bias)
        return self._gate(window[:, :, -1:], mixed, condition)

    def _gate(self, x, mixed, condition):
        signal, gate = (mixed + self.condition(condition)).chunk(2, dim=1)
        gated = torch.tanh(signal) * torch.sigmoid(gate)
        return (self.residual(gated) + x) * math.sqrt(0.5), self.skip(gated)


class GatedStack(nn.Module):
    def __init__(self, inputs, width, gate, skip, outputs, conditioning, dilations, causal):
        super().__init__()
        self.first = conv(inputs, width, 1)
        self.layers = nn.ModuleList(GatedLayer(width, gate, skip, conditioning, d, causal) for d in dilations)
        self.last = nn.Sequential(nn.ReLU(), conv(skip, skip, 1), nn.ReLU(), conv(skip, outputs, 1))

    def forward(self, audio, condition):
        x, skips = self.first(audio), []
        for layer in self.layers:
            x, skip = layer(x, condition)
            skips.append(skip)
        return self._head(skips)

    def step(self, sample, condition, state):
        """One sample. The state holds each layer's earlier inputs, side by side along time."""
        x, skips, kept = self.first(sample), [], []
        for layer, past in zip(self.layers, state.split([2 * layer.dilation for layer in self.layers], dim=2)):
            window = torch.cat([past, x], dim=2)
            x, skip = layer.step(window, condition)
            skips.append(skip)
            kept.append(window[:, :, 1:])
        return self._head(skips), torch.cat(kept, dim=2)

    def _head(self, skips):
        return self.last(sum(skips[1:], skips[0]) * math.sqrt(1 / len(skips)))


class ParallelWaveGAN(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.upsampler = nn.Sequential(nn.ReplicationPad1d(2), conv(MELS, MELS, 5, bias=False), Upsampler(PWG_RATES))
        self.stack = GatedStack(1, width, 2 * width, width, 1, MELS, [2**i for i in range(10)] * 3, causal=False)

    def forward(self, noise, mel):
        return self.stack(noise, self.upsampler(mel))


class WaveNet(nn.Module):
    """Teacher-forced. The mu-law head takes one-hot samples; the mixture head takes them as numbers."""

    def __init__(self, head, width=512):
        super().__init__()
        self.upsampler = Upsampler(WAVENET_RATES)
        skip = max(width // 2, 16)  # any narrower, and the head's ReLUs can all be off at once
        self.stack = GatedStack(
            _audio_channels(head), width, width, skip, head, CONDITIONING, WAVENET_DILATIONS, causal=True
        )

    def forward(self, audio, features):
        return self.stack(audio, self.upsampler(features))


class WaveNetStep(WaveNet):
    """(sample, one column of upsampled features, state) -> (logits, next state). The first state is zeros."""

    def forward(self, sample, condition, state):
        return self.stack.step(sample, condition, state)


def parallel_wavegan_feed(rng, batch, length):
    return {"noise": normal(rng, batch, 1, length * math.prod(PWG_RATES)), "mel": normal(rng, batch, MELS, length)}


def feed(rng, batch, length, head):
    audio = _audio(rng, batch, length * math.prod(WAVENET_RATES), head)
    return {"audio": audio, "features": normal(rng, batch, CONDITIONING, length)}


def step_feed(rng, batch, length, head, width=512):
    return {
        "sample": _audio(rng, batch, 1, head),
        "condition": normal(rng, batch, CONDITIONING, 1),
        "state": 0.5 * normal(rng, batch, width, 2 * sum(WAVENET_DILATIONS)),
    }


def _audio_channels(head):
    return MU_LAW if head == MU_LAW else 1


def _audio(rng, batch, samples, head):
    if head == MU_LAW:
        return (rng.integers(0, MU_LAW, (batch, 1, samples)) == np.arange(MU_LAW)[:, None]).astype(np.float32)
    return rng.uniform(-1, 1, (batch, 1, samples)).astype(np.float32)
