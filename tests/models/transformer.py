"""Masked self-attention, written out, and a transformer block around it."""

import torch
from torch import nn

from .feeds import normal, valid_mask


class SelfAttention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x, mask):
        batch, length, width = x.shape
        query, key, value = (
            part.reshape(batch, length, self.heads, self.depth).transpose(1, 2) for part in self.qkv(x).chunk(3, dim=2)
        )
        scores = (query @ key.transpose(2, 3) / self.depth**0.5).masked_fill(~mask[:, None, None, :], -1e4)
        return self.out((torch.softmax(scores, dim=3) @ value).transpose(1, 2).reshape(batch, length, width))


class TransformerBlock(nn.Module):
    """The mask is true at the positions that count."""

    def __init__(self, width=32, heads=2, feed_forward=None):
        super().__init__()
        self.attention = SelfAttention(width, heads)
        self.feed_forward = feed_forward or mlp(width, 4 * width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x, mask):
        x = self.first_norm(x + self.attention(x, mask))
        return self.second_norm(x + self.feed_forward(x)) * mask[:, :, None]


def mlp(width, hidden):
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))


def feed(rng, batch, length, width=32):
    return {"x": normal(rng, batch, length, width), "mask": valid_mask(rng, batch, length)}
