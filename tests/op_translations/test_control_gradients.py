import mxnet as mx
import numpy as np
import pytest

import onnx_mx_import
from op_translations.core.errors import UnsupportedError
from tests.support import assert_close, run_onnxruntime
from tests.support.scripts import floats, script

STEP = "more = Identity(go) u = MatMul(s, w) p = MatMul(x, v) q = Add(u, p) new = Tanh(q)"
GATHERING = f"b (int64 i, bool go, double[?, ?] s) => (more, new, double[?, 3] out) {{ {STEP} out = Neg(u) }}"
END = "r = ReduceSum(z, at0) y = Add(e, r)"


def choice(otherwise):
    branches = f"then_branch = t () => (a) {{ a = MatMul(x, w) }}, else_branch = e () => (b) {{ {otherwise} }}"
    return f"c = Greater(k, zero) y = If<{branches}>(c)"


MODELS = {
    "select": choice("b = MatMul(x, v)"),
    "cond": choice("u = Concat<axis=0>(x, x) b = MatMul(u, v)"),
    "foreach": f"n = Shape<end=1>(x) e, z = Loop<body = {GATHERING}>(n, yes, x) {END}",
    "while": f"y = Loop<body = b (int64 i, bool go, double[?, ?] s) => (more, new) {{ {STEP} }}>(k, yes, x)",
}


def test_a_loop_without_a_gradient_is_refused():
    text = f"e, z = Loop<body = {GATHERING}>(k, yes, x) {END}"
    with pytest.raises(UnsupportedError, match="no gradient"):
        onnx_mx_import.convert(script("double[T, 3] x, int64 k", "y", text, w=np.eye(3), v=np.eye(3)), trainable=True)


@pytest.mark.parametrize("kind", MODELS)
def test_gradients_match_finite_differences(kind):
    weights = {"w": floats(3, 3, seed=1).astype(float) / 2, "v": floats(3, 3, seed=2).astype(float)}

    def model(**changed):
        return script("double[T, 3] x, int64 k", "y", MODELS[kind], **weights | changed)

    block = onnx_mx_import.import_to_gluon(model(), trainable=True)
    for k in 2, 0, 3:
        feeds = {"x": floats(2, 3).astype(float), "k": np.array(k)}
        with mx.autograd.record():
            y = block(*(mx.nd.array(np.atleast_1d(a), dtype=a.dtype) for a in feeds.values()))
        y.backward()
        for name, weight in weights.items():
            nudge = floats(3, 3, seed=3).astype(float) * 1e-6
            high, low = (run_onnxruntime(model(**{name: weight + sign * nudge}), feeds)[0].sum() for sign in (1, -1))
            assert_close(
                [(block.params[name].grad().asnumpy() * nudge).sum()], [(high - low) / 2], context=f"{k} {name}"
            )
