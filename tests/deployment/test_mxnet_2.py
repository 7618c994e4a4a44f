import subprocess
import sys

import numpy as np
import pytest

from onnx_mx_import import convert
from tests.support.parity import assert_close, run_onnxruntime
from tests.support.text_models import EXAMPLE_VOCODER, parse, weights

RUN = """
import sys
import mxnet as mx
import numpy as np

for prefix in sys.argv[1:]:
    feed = dict(np.load(f"{prefix}-in.npz"))
    net = mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", list(feed), f"{prefix}-0000.params")
    net.hybridize(partition_if_dynamic=False)
    np.save(f"{prefix}-out.npy", net(*(mx.nd.array(array, dtype=array.dtype) for array in feed.values())).asnumpy())
"""
ATTENTION = """g (int64[b, t] ids) => (float[b, t, 8] y) {
    x = Gather(table, ids) q = MatMul(x, w) k = Transpose <perm = [0, 2, 1]> (x) scores = MatMul(q, k)
    padding = Equal(ids, zero) masked = Where(padding, lowest, scores)
    shares = Softmax(masked) mixed = MatMul(shares, x) y = LayerNormalization(mixed, gain)
}"""
CNN = """g (float[n, 3, h, w] x) => (float[n, 8] y) {
    c = Conv(x, k) b = BatchNormalization(c, v, v, v, v) r = Relu(b) p = GlobalAveragePool(r) y = Flatten(p)
}"""
FROM_DATA = """g (int64[t] d) => (int64[n] y) {
    ends = CumSum(d, zero) total = ReduceMax <keepdims = 0> (ends) y = Range(zero, total, one)
}"""
RECURRENT = "g (float[t, b, 2] x) => (float[t, 1, b, 3] y) { y = LSTM <hidden_size = 3> (x, w, r) }"


@pytest.mark.download
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="MXNet 2.0.0b1 needs NumPy below 1.24")
def test_checkpoints_run_in_mxnet_2(environment, tmp_path):
    tables = {"table": weights(5, 8), "w": weights(8, 8), "gain": weights(8)}
    cases = [
        (EXAMPLE_VOCODER, {"mel": weights(2, 80, 9)}),
        (EXAMPLE_VOCODER, {"mel": weights(1, 80, 900)}),
        (parse(ATTENTION, **tables, zero=np.int64(0), lowest=np.float32(-np.inf)), {"ids": np.int64([[0, 4, 2]])}),
        (parse(CNN, k=weights(8, 3, 3, 3), v=2 + weights(8)), {"x": weights(2, 3, 6, 7)}),
        (parse(FROM_DATA, zero=np.int64(0), one=np.int64(1)), {"d": np.int64([2, 0, 3])}),
        (parse(RECURRENT, w=weights(1, 12, 2), r=weights(1, 12, 3)), {"x": weights(4, 2, 2)}),
    ]
    prefixes = [tmp_path / str(index) for index in range(len(cases))]
    for prefix, (model, feed) in zip(prefixes, cases):
        convert(model).save(prefix)
        np.savez(f"{prefix}-in.npz", **feed)
    python = environment("mxnet==2.0.0b1", "numpy<1.24") / "python"
    subprocess.run([python, "-c", RUN, *prefixes], check=True, timeout=600)
    for prefix, (model, feed) in zip(prefixes, cases):
        assert_close([np.load(f"{prefix}-out.npy")], run_onnxruntime(model, feed))
