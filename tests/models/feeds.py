"""Input makers that several models share. A feed is (rng, batch, length) -> {input name: array}."""

import numpy as np

MELS = 80
VOCABULARY = 100


def normal(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def row_lengths(rng, batch, length):
    """The last row fills the length; the others are shorter, where they can be."""
    return np.append(rng.integers(1, max(length, 2), batch - 1), length).astype(np.int64)


def valid_mask(rng, batch, length):
    return np.arange(length) < row_lengths(rng, batch, length)[:, None]


def mel(rng, batch, length):
    return {"mel": normal(rng, batch, MELS, length)}


def image(rng, batch, length):
    """Noise on a colour of each image's own, which global pooling does not average away."""
    return {"image": normal(rng, batch, 3, length, length) + normal(rng, batch, 3, 1, 1)}


def tokens(rng, batch, length, vocabulary=VOCABULARY):
    """Token ids, right-padded with 0, and their mask."""
    mask = valid_mask(rng, batch, length).astype(np.int64)
    return {"input_ids": rng.integers(1, vocabulary, (batch, length)) * mask, "attention_mask": mask}
