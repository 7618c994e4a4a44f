"""FastSpeech: phonemes to a mel spectrogram whose length depends on the data."""

import numpy as np
import torch
from torch import nn

from .feeds import MELS, VOCABULARY, tokens
from .layers import OverTime
from .transformer import TransformerBlock


class Blocks(nn.Module):
    """Sinusoidal positions, then self-attention blocks with convolutional feed-forward layers."""

    def __init__(self, width, depth):
        super().__init__()
        self.register_buffer("frequencies", 1e4 ** -(torch.arange(0, width, 2) / width))
        self.blocks = nn.ModuleList(TransformerBlock(width, 2, _convolutions(width, width)) for _ in range(depth))

    def forward(self, x, mask):
        angles = torch.arange(x.size(1))[:, None] * self.frequencies
        x = x + torch.cat([angles.sin(), angles.cos()], dim=1)
        for block in self.blocks:
            x = block(x, mask)
        return x


class FastSpeech(nn.Module):
    """Gives (mel, durations). `duration_scale` multiplies each phoneme's duration: a zero there drops the phoneme."""

    def __init__(self, regulator, width=16, depth=2):
        super().__init__()
        self.regulator = regulator
        self.embedding = nn.Embedding(VOCABULARY, width, padding_idx=0)
        self.encoder, self.decoder = Blocks(width, depth), Blocks(width, depth)
        self.predictor = nn.Sequential(_convolutions(width, width), nn.LayerNorm(width), nn.Linear(width, 1))
        self.to_mel = nn.Linear(width, MELS)
        self.postnet = OverTime(*_normed(MELS, width), nn.Tanh(), nn.Dropout(), *_normed(width, MELS))

    def forward(self, phonemes, duration_scale):
        mask = phonemes != 0
        x = self.encoder(self.embedding(phonemes), mask)
        durations = (torch.exp(self.predictor(x).squeeze(2) + 1) * duration_scale).round().long() * mask
        totals = durations.sum(1)
        frames = _longest(totals)
        mel = self.to_mel(self.decoder(self.regulator(x, durations, frames), torch.arange(frames) < totals[:, None]))
        return mel + self.postnet(mel), durations


def feed(rng, batch, length):
    """About a fifth of the durations are zero, but never the first."""
    scale = (rng.random((batch, length)) > 0.2).astype(np.float32)
    scale[:, 0] = 2
    return {"phonemes": tokens(rng, batch, length)["input_ids"], "duration_scale": scale}


def _longest(totals):
    """The tracer would take a number for a constant; torch.export needs one, and a promise that stays out of ONNX."""
    if not torch.compiler.is_exporting():
        return totals.max()
    frames = totals.max().item()
    torch._check(frames > 1)
    return frames


def _convolutions(width, hidden):
    return OverTime(nn.Conv1d(width, hidden, 3, padding=1), nn.ReLU(), nn.Conv1d(hidden, width, 3, padding=1))


def _normed(inputs, outputs):
    return nn.Conv1d(inputs, outputs, 5, padding=2), nn.BatchNorm1d(outputs)
