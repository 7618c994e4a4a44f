"""The three HiFi-GAN generators."""

from torch import nn

from .feeds import MELS
from .layers import conv, upsample

# Each residual block is (kernel, the dilations of the convolutions on each of its residual branches).
V1_BLOCKS = tuple((kernel, ((1, 1), (3, 1), (5, 1))) for kernel in (3, 7, 11))
V3_BLOCKS = ((3, ((1,), (2,))), (5, ((2,), (6,))), (7, ((3,), (12,))))


def leaky_relu(channels):
    return nn.LeakyReLU(0.1)


class ResBlock(nn.Module):
    def __init__(self, channels, kernel, branches, activation):
        super().__init__()
        self.branches = nn.ModuleList(nn.Sequential() for _ in branches)
        for branch, dilations in zip(self.branches, branches):
            for dilation in dilations:
                branch.append(activation(channels))
                branch.append(conv(channels, channels, kernel, dilation=dilation, padding=dilation * (kernel // 2)))

    def forward(self, x):
        for branch in self.branches:
            x = branch(x) + x
        return x


class Fusion(nn.Module):
    """The mean of residual blocks with different receptive fields."""

    def __init__(self, channels, blocks, activation=leaky_relu):
        super().__init__()
        self.blocks = nn.ModuleList(ResBlock(channels, *block, activation) for block in blocks)

    def forward(self, x):
        first, *others = (block(x) for block in self.blocks)
        return sum(others, first) / len(self.blocks)


class HiFiGAN(nn.Module):
    def __init__(self, width, rates, blocks):
        super().__init__()
        layers = [conv(MELS, width, 7, padding=3)]
        for rate in rates:
            layers += [nn.LeakyReLU(0.1), upsample(width, rate, 2 * rate), Fusion(width // 2, blocks)]
            width //= 2
        self.layers = nn.Sequential(*layers, nn.LeakyReLU(), conv(width, 1, 7, padding=3), nn.Tanh())

    def forward(self, mel):
        return self.layers(mel)


def v1(width=512):
    return HiFiGAN(width, (8, 8, 2, 2), V1_BLOCKS)


def v2(width=128):
    return v1(width)


def v3(width=256):
    return HiFiGAN(width, (8, 8, 4), V3_BLOCKS)
