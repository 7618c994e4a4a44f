"""Three ways to repeat each phoneme for its duration.

Each maps (batch, phonemes, channels), integer durations and the longest row's total to (batch, frames, channels),
with zeros after a row's end.
"""

import torch
from torch.nn import functional as F


def by_gather(x, durations, frames):
    phoneme = (torch.arange(frames)[None, :, None] >= durations.cumsum(1)[:, None, :]).sum(2)
    return F.pad(x, (0, 0, 0, 1)).gather(1, phoneme[:, :, None].expand(-1, -1, x.size(2)))


def by_repeat(x, durations, frames):
    """A last, zero phoneme fills each row up, so that one call serves the whole batch."""
    durations = torch.cat([durations, frames - durations.sum(1, keepdim=True)], dim=1)
    repeated = _repeat(F.pad(x, (0, 0, 0, 1)).flatten(0, 1), durations.flatten())
    return repeated.reshape(x.size(0), frames, x.size(2))


def by_loop(x, durations, frames):
    """An ONNX Loop over the batch. torch.export cannot enter scripted code, and has its own kind of loop."""
    if torch.compiler.is_exporting():
        return _while_loop(x, durations, frames)
    return torch.jit.script(_scripted_loop)(x, durations, frames)


def _repeat(x, durations):
    """Repeats indices: TorchScript's export of repeat_interleave on rows fails at run time on a count of zero."""
    return x.index_select(0, torch.arange(x.size(0)).repeat_interleave(durations, dim=0))


def _scripted_loop(x, durations, frames):
    rows = []
    for row in range(x.size(0)):
        repeated = _repeat(x[row], durations[row])
        rows.append(torch.cat([repeated, x.new_zeros(int(frames) - repeated.size(0), x.size(2))]))
    return torch.stack(rows)


def _while_loop(x, durations, frames):
    def fill(row, rows):
        index = row.unsqueeze(0)
        repeated = by_gather(x.index_select(0, index), durations.index_select(0, index), rows.size(1))
        return row + 1, rows.index_copy(0, index, repeated)

    start = torch.tensor(0), x.new_zeros(x.size(0), frames, x.size(2))
    return torch.while_loop(lambda row, rows: row < rows.size(0), fill, start)[1]
