from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from onnx_mx_import import load
from op_translations.core.errors import UsageError
from tests.support.parity import assert_close, run_onnxruntime
from tests.support.text_models import small_vocoder, weights


@pytest.mark.parametrize(
    ("feed", "cause"),
    [
        ({}, "mel"),
        ({"mel": weights(1, 4, 5), "mle": weights(1)}, "mle"),
        ({"mel": np.zeros((1, 4, 5))}, "mel.*float64"),
        ({"mel": weights(4, 5)}, r"mel.*\(4, 5\)"),
        ({"mel": weights(1, 3, 5)}, r"mel.*\(1, 3, 5\)"),
    ],
)
def test_a_wrong_input_is_refused_by_name(feed, cause):
    with pytest.raises(UsageError, match=cause):
        load(small_vocoder()).run(feed)


def test_several_threads_at_once():
    model = small_vocoder()
    shared = load(model)
    feeds = [{"mel": weights(1 + index % 2, 4, 5 + index % 7, seed=index)} for index in range(60)]

    def run(index):
        return (shared if index % 5 else load(model)).run(feeds[index])

    with ThreadPoolExecutor(6) as pool:
        for feed, outputs in zip(feeds, pool.map(run, range(len(feeds)))):
            assert_close(outputs, run_onnxruntime(model, feed))
