"""A phoneme duration model: one-hot input and a bidirectional recurrent network, over rows of unequal length."""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from .feeds import VOCABULARY, tokens


class DurationModel(nn.Module):
    def __init__(self, cell, width=12):
        super().__init__()
        self.project = nn.Linear(VOCABULARY, width)
        self.rnn = cell(width, width, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * width, 1)

    def forward(self, phonemes, lengths):
        x = self.project(F.one_hot(phonemes, VOCABULARY).float())
        recur = self._aligned if torch.compiler.is_exporting() else self._packed
        return F.softplus(self.head(recur(x, lengths))).squeeze(2)

    def _packed(self, x, lengths):
        packed, _ = self.rnn(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        return pad_packed_sequence(packed, batch_first=True)[0]

    def _aligned(self, x, lengths):
        """The same without packing, which torch.export cannot follow: the backward pass reads right-aligned rows."""
        time, width = torch.arange(x.size(1)), self.rnn.hidden_size
        forward = self.rnn(x)[0][:, :, :width]
        backward = self.rnn(_rotate(x, lengths))[0][:, :, width:]
        return torch.cat([forward, _rotate(backward, x.size(1) - lengths)], 2) * (time < lengths[:, None])[:, :, None]


def feed(rng, batch, length):
    phonemes, mask = tokens(rng, batch, length).values()
    return {"phonemes": phonemes, "lengths": mask.sum(1)}


def _rotate(x, steps):
    index = torch.arange(x.size(1)) + steps[:, None]
    return torch.cat([x, x], dim=1).gather(1, index[:, :, None].expand_as(x))
