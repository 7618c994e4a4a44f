import itertools

import numpy as np
import pytest
from onnx import helper

import onnx_mx_import
from tests.support import check_model, make_model, node_model
from tests.support.differential import check_random_nodes, pick, random_shape


def random_vectorizer(rng):
    vocabulary = [-5, 0, 3, 2**31 - 1]
    pool, starts, count = [], [], 0
    for length in (1, 2, 3):
        grams = rng.permutation(list(itertools.product(vocabulary[:3], repeat=length)))[: rng.integers(1, 12)]
        starts.append(len(pool))
        pool, count = pool + grams.ravel().tolist(), count + len(grams)
    shortest, longest = sorted(rng.integers(1, 4, 2).tolist())
    x = rng.choice(vocabulary, (*random_shape(rng, 0, 1, 3), pick(rng, 1, 4, 30))).astype(pick(rng, "int32", "int64"))
    attributes = {
        "mode": pick(rng, "TF", "IDF", "TFIDF"),
        "min_gram_length": shortest,
        "max_gram_length": longest,
        "max_skip_count": pick(rng, 0, 1, 5),
        "pool_int64s": pool,
        "ngram_counts": starts,
    }
    order = pick(
        rng,
        {"ngram_indexes": rng.permutation(count).tolist()},
        {"ngram_indexes": list(range(count)), "weights": rng.random(count).tolist()},
    )
    return "TfIdfVectorizer", [x], attributes | order


def test_random_nodes():
    check_random_nodes(random_vectorizer, 10)


def test_tokens_that_turn_out_to_be_none():
    pool = {"pool_int64s": [0, 1], "ngram_counts": [0], "ngram_indexes": [0, 1], "mode": "TF"}
    nodes = [
        helper.make_node("Compress", ["x", "keep"], ["tokens"]),
        helper.make_node(
            "TfIdfVectorizer", ["tokens"], ["y"], min_gram_length=1, max_gram_length=1, max_skip_count=0, **pool
        ),
    ]
    model = make_model(nodes, {"x": ("int64", [2]), "keep": ("bool", [2])}, ["y"])
    check_model(
        model, *({"x": np.arange(2), "keep": np.array([keep, False])} for keep in (True, False)), dynamic_shapes=True
    )


@pytest.mark.parametrize(
    ("op_type", "attributes", "reason"),
    [("ImageDecoder", {}, "cannot decode"), ("RegexFullMatch", {"pattern": "a"}, "no string tensors")],
)
def test_refusals_give_the_reason(op_type, attributes, reason):
    model, _ = node_model(op_type, [np.zeros(3, "uint8")], **attributes)
    with pytest.raises(onnx_mx_import.UnsupportedError, match=f"{op_type}.*{reason}"):
        onnx_mx_import.convert(model)
