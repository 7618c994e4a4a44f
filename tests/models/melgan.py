"""MelGAN, and multi-band MelGAN v2 with PQMF synthesis."""

import torch
from torch import nn
from torch.nn import functional as F

from .feeds import MELS
from .layers import conv, lowpass, upsample


class ResidualStack(nn.Module):
    def __init__(self, channels, dilation):
        super().__init__()
        self.stack = nn.Sequential(
            nn.LeakyReLU(0.2),
            nn.ReflectionPad1d(dilation),
            conv(channels, channels, 3, dilation=dilation),
            nn.LeakyReLU(0.2),
            conv(channels, channels, 1),
        )
        self.skip = conv(channels, channels, 1)

    def forward(self, x):
        return self.stack(x) + self.skip(x)


class MelGAN(nn.Module):
    def __init__(self, width=512, rates=(8, 8, 2, 2), dilations=(1, 3, 9), bands=1):
        super().__init__()
        layers = [nn.ReflectionPad1d(3), conv(MELS, width, 7)]
        for rate in rates:
            layers += [nn.LeakyReLU(0.2), upsample(width, rate, 2 * rate)]
            width //= 2
            layers += [ResidualStack(width, dilation) for dilation in dilations]
        self.layers = nn.Sequential(*layers, nn.LeakyReLU(0.2), nn.ReflectionPad1d(3), conv(width, bands, 7), nn.Tanh())

    def forward(self, mel):
        return self.layers(mel)


class PQMFSynthesis(nn.Module):
    """Joins sub-bands: zeros between the samples, then a cosine-modulated filter bank."""

    def __init__(self, bands=4, taps=63):
        super().__init__()
        self.bands, self.margin = bands, taps // 2
        band, time = torch.arange(bands)[:, None], torch.arange(taps) - self.margin
        phase = (2 * band + 1) * torch.pi / (2 * bands) * time - (-1) ** band * torch.pi / 4
        self.register_buffer("filters", (2 * lowpass(taps, 0.142, 9.0) * torch.cos(phase))[None])
        self.register_buffer("stuffing", F.pad(torch.eye(bands)[:, :, None], (0, bands - 1)))

    def forward(self, x):
        x = F.conv_transpose1d(x, self.stuffing * self.bands, stride=self.bands)
        return F.conv1d(F.pad(x, (self.margin, self.margin)), self.filters)


class MultiBandMelGAN(MelGAN):
    """200 samples a frame. Its widest reflection needs at least 6 frames."""

    def __init__(self, width=384):
        super().__init__(width, rates=(5, 5, 2), dilations=(1, 3, 9, 27), bands=4)
        self.pqmf = PQMFSynthesis()

    def forward(self, mel):
        return self.pqmf(super().forward(mel))
