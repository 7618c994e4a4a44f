"""A BigVGAN-style vocoder: HiFi-GAN's layout, with Snake activations applied at twice the rate."""

import torch
from torch import nn
from torch.nn import functional as F

from .feeds import MELS
from .hifigan import V1_BLOCKS, Fusion
from .layers import conv, lowpass, upsample


class AntiAliasedSnake(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.channels = channels
        self.log_alpha = nn.Parameter(0.3 * torch.randn(channels, 1))
        self.log_beta = nn.Parameter(0.3 * torch.randn(channels, 1))
        taps = lowpass(12, 0.5, 4.66)
        self.register_buffer("taps", (taps / taps.sum())[None, None])

    def forward(self, x):
        taps = self.taps.expand(self.channels, -1, -1)
        x = 2 * F.conv_transpose1d(F.pad(x, (5, 5), "replicate"), taps, stride=2, groups=self.channels)[:, :, 15:-15]
        x = x + torch.sin(x * self.log_alpha.exp()) ** 2 / (self.log_beta.exp() + 1e-9)
        return F.conv1d(F.pad(x, (5, 6), "replicate"), taps, stride=2, groups=self.channels)


class BigVGAN(nn.Module):
    def __init__(self, width=512, rates=(8, 8, 2, 2), blocks=V1_BLOCKS):
        super().__init__()
        self.first = conv(MELS, width, 7, padding=3)
        self.stages = nn.Sequential()
        for rate in rates:
            self.stages.extend([upsample(width, rate, 2 * rate), Fusion(width // 2, blocks, AntiAliasedSnake)])
            width //= 2
        self.last = nn.Sequential(AntiAliasedSnake(width), conv(width, 1, 7, padding=3))

    def forward(self, mel):
        return torch.tanh(self.last(self.stages(self.first(mel))))
