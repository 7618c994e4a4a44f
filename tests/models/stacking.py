"""Frame stacking: windows over time become channels."""

import torch
from torch import nn
from torch.nn import functional as F

from .feeds import normal, valid_mask

WINDOW, STRIDE = 4, 3


class FrameStacking(nn.Module):
    """(frames, padding mask) -> the same at 1 / STRIDE of the rate. A window is padding when all of its frames are."""

    def __init__(self, mode):
        super().__init__()
        self.mode = mode

    def forward(self, frames, padding):
        margins = self._margins(frames.size(1))
        frames = F.pad(frames.masked_fill(padding[:, :, None], 0), (0, 0, *margins))
        padding = F.pad(padding, margins, value=True)
        windows = torch.arange(0, frames.size(1) - WINDOW + 1, STRIDE)[:, None] + torch.arange(WINDOW)
        return frames[:, windows].flatten(2), padding[:, windows].all(2)

    def _margins(self, length):
        if self.mode == "VALID":
            return 0, 0
        if self.mode == "CAUSAL":
            return WINDOW - 1, 0
        total = (length - 1) // STRIDE * STRIDE + WINDOW - length
        return total // 2, total - total // 2


def feed(rng, batch, length):
    return {"frames": normal(rng, batch, length, 5), "padding": ~valid_mask(rng, batch, length)}
