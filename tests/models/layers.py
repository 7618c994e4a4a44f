"""Layers and filters that several models share."""

import torch
from torch import nn
from torch.nn.utils.parametrizations import weight_norm


def conv(*args, **kwargs):
    return weight_norm(nn.Conv1d(*args, **kwargs))


def upsample(channels, rate, kernel):
    """A transposed convolution that halves the channels and makes time exactly `rate` times as long."""
    excess = kernel - rate
    return weight_norm(nn.ConvTranspose1d(channels, channels // 2, kernel, rate, (excess + 1) // 2, excess % 2))


def lowpass(taps, cutoff, beta):
    """A Kaiser-windowed sinc; the cutoff is a fraction of the Nyquist frequency."""
    time = torch.arange(taps) - (taps - 1) / 2
    return cutoff * torch.sinc(cutoff * time) * torch.kaiser_window(taps, periodic=False, beta=beta)


class OverTime(nn.Sequential):
    """Applies channels-first layers to (batch, time, channels)."""

    def forward(self, x):
        return super().forward(x.transpose(1, 2)).transpose(1, 2)
