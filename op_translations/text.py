"""Operators on text. MXNet has no strings, so only n-grams of integer tokens convert."""

from __future__ import annotations

import numpy as np

from op_translations.core import Builder, Floats, Ints, InvalidModelError, Tensor, UnsupportedError, dims, translates
from op_translations.core.dtypes import FLOAT32, INT64
from op_translations.core.registry import refuses
from op_translations.scatter import scatter_rows

refuses(
    "RegexFullMatch",
    "StringConcat",
    "StringNormalizer",
    "StringSplit",
    reason="MXNet has no string tensors, so process text before it reaches the model",
)
refuses("ImageDecoder", reason="an MXNet symbol cannot decode a file, so pass the model decoded pixels")


@translates("TfIdfVectorizer", handles_empty=True, restrictions="For integer tokens.")
def tf_idf_vectorizer(
    b: Builder,
    x: Tensor,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints = (),
    pool_strings: list[str] | None = None,
    weights: Floats = (),
) -> Tensor:
    if pool_strings:
        raise UnsupportedError("MXNet has no string tensors", "turn words into integer tokens before the model.")
    if mode not in ("TF", "IDF", "TFIDF") or x.rank not in (1, 2) or min(*ngram_indexes, min_gram_length - 1) < 0:
        raise InvalidModelError("its mode, its input's rank or its n-gram attributes are not valid")
    rows = b.cast(x if x.rank == 2 else b.unsqueeze(x, 0), INT64)
    width, first = max(ngram_indexes) + 1, 0
    found = []
    for length, (start, stop) in enumerate(zip(ngram_counts, [*ngram_counts[1:], len(pool_int64s)]), 1):
        grams = np.array(pool_int64s[start:stop], INT64).reshape(-1, length)
        columns, first = ngram_indexes[first : first + len(grams)], first + len(grams)
        if min_gram_length <= length <= max_gram_length and grams.size and not x.is_empty:
            gaps = min(max_skip_count + 1, dims.interval(rows.shape[1])[1]) if length > 1 else 1
            found.append(b.take(b.constant([*columns, width], INT64), _match(b, rows, grams, int(gaps))))
    # The last column counts what is not in the pool.
    table = b.full((rows.shape[0], width + 1), 0, FLOAT32)
    if found:
        offsets = b.flat_offsets(table.shape, b.concat(found, 1), 1)
        ones = b.full(offsets.shape, 1, FLOAT32)
        table = b.reshape(scatter_rows(b, b.flatten(table), offsets, ones, "add"), table.shape)
    counts = b.reshape(b.narrow(table, 1, 0, width), x.shape_with(-1, width))
    scales = np.ones(width, FLOAT32)
    if weights and mode != "TF":
        scales[list(ngram_indexes)] = weights
    return (b.minimum(counts, 1) if mode == "IDF" else counts) * scales


def _match(b: Builder, rows: Tensor, grams: np.ndarray, gaps: int) -> Tensor:
    """For each start and each gap between tokens, which row of `grams` stands there, or else their number."""
    vocabulary, tokens = np.unique(grams, return_inverse=True)
    size, radix = rows.shape[1], vocabulary.size + 1
    known = _look_up(b, vocabulary, rows)
    # Walk down a trie, whose nodes are numbered level by level.
    nodes, seen = np.zeros(len(grams), INT64), b.constant(0, INT64)
    for level, column in enumerate(tokens.reshape(grams.shape).T):
        positions = b.arange(size) + b.unsqueeze(b.arange(gaps) + 1, 1) * level
        token = b.where(positions < dims.logical(size), b.take(known, positions, 1), vocabulary.size)
        edges, owners, nodes = np.unique(nodes * radix + column, return_index=True, return_inverse=True)
        seen = _look_up(b, edges, seen * radix + token)
    return b.flatten(b.take(b.constant([*owners, len(grams)], INT64), seen), 1)


def _look_up(b: Builder, table: np.ndarray, x: Tensor) -> Tensor:
    """Each element's position in a sorted table, or else the table's size, by binary search."""
    entries, position = b.constant(table), b.full(x.shape, 0, INT64)
    for bit in reversed(range((table.size - 1).bit_length())):
        probe = b.minimum(position + 2**bit, table.size - 1)
        position = b.where(b.take(entries, probe) <= x, probe, position)
    return b.where(b.equal(b.take(entries, position), x), position, table.size)
