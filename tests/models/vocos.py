"""A Vocos-style vocoder: ConvNeXt blocks predict a spectrum, and an inverse STFT turns it into sound."""

import torch
from torch import nn
from torch.nn import functional as F

from .feeds import MELS
from .layers import OverTime
from .transformer import mlp


class ConvNeXtBlock(nn.Module):
    def __init__(self, width):
        super().__init__()
        depthwise = OverTime(nn.Conv1d(width, width, 7, padding=3, groups=width))
        self.layers = nn.Sequential(depthwise, nn.LayerNorm(width, eps=1e-6), mlp(width, 3 * width))
        self.scale = nn.Parameter(torch.rand(width))

    def forward(self, x):
        return x + self.scale * self.layers(x)


class InverseSTFT(nn.Module):
    """As a transposed convolution with the Fourier basis, which every exporter can write."""

    def __init__(self, size):
        super().__init__()
        self.size, self.hop = size, size // 4
        self.register_buffer("window", torch.hann_window(size))
        unit = torch.eye(size // 2 + 1)
        self.register_buffer("basis", (torch.fft.irfft(torch.cat([unit, 1j * unit])) * self.window)[:, None])

    def forward(self, real, imaginary):
        audio, envelope = self._overlap_add(real, imaginary)
        margin = (self.size - self.hop) // 2
        return audio[:, :, margin:-margin] / envelope[:, :, margin:-margin]

    def _overlap_add(self, real, imaginary):
        audio = F.conv_transpose1d(torch.cat([real, imaginary], dim=1), self.basis, stride=self.hop)
        ones = torch.ones_like(real[:1, :1])
        return audio, F.conv_transpose1d(ones, self.window.square()[None, None], stride=self.hop)


class InverseSTFTByFFT(InverseSTFT):
    """With a complex tensor, irfft and fold, as Vocos itself has it."""

    def _overlap_add(self, real, imaginary):
        frames = torch.fft.irfft(torch.complex(real, imaginary), self.size, dim=1) * self.window[:, None]
        return self._fold(frames), self._fold(self.window.square()[None, :, None].expand(1, -1, frames.size(2)))

    def _fold(self, frames):
        samples = (frames.size(2) - 1) * self.hop + self.size
        return F.fold(frames, (1, samples), (1, self.size), stride=(1, self.hop)).squeeze(2)


class Vocos(nn.Module):
    def __init__(self, width=512, depth=8, size=1024, inverse=InverseSTFT):
        super().__init__()
        self.embed = nn.Conv1d(MELS, width, 7, padding=3)
        blocks = (ConvNeXtBlock(width) for _ in range(depth))
        self.layers = nn.Sequential(nn.LayerNorm(width), *blocks, nn.LayerNorm(width), nn.Linear(width, size + 2))
        self.inverse = inverse(size)

    def forward(self, mel):
        log_magnitude, phase = self.layers(self.embed(mel).transpose(1, 2)).transpose(1, 2).chunk(2, dim=1)
        # Spread the phase round the circle, or every frame would be an impulse.
        magnitude, phase = log_magnitude.exp().clip(max=100), 6 * phase
        return self.inverse(magnitude * phase.cos(), magnitude * phase.sin())
