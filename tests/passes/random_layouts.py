"""Seeded random graphs in which oneDNN's results meet operators that rearrange. Run as a program, it checks them."""

import sys

import mxnet as mx
import numpy as np

import onnx_mx_import
from tests.passes.nets import Net
from tests.support import check_model, run_onnxruntime
from tests.support.differential import pick

KINDS = ["conv"] * 4 + ["reshape"] * 3 + ["activation"] * 2
KINDS += "transpose concat slice pool deconv pad gather dense norm softmax scale select repeat".split()


def factors(rng, size, count):
    parts = []
    for _ in range(count - 1):
        parts.append(pick(rng, *(n for n in range(1, size + 1) if size % n == 0)))
        size //= parts[-1]
    return [*parts, size]


def grow(net, x, shape, smooth):
    """One more operator on `x`, whose shape without the batch is `shape`. Gives its result and that one's shape."""
    rng, rank, size = net.rng, len(shape), int(np.prod(shape))
    axis, (channels, *spatial) = int(rng.integers(rank)), shape
    kind = pick(rng, *KINDS)

    def resized(length):
        return [*shape[:axis], length, *shape[axis + 1 :]]

    if kind in ("conv", "deconv") and spatial and size < 3000:
        filters, k = pick(rng, 1, 8, 16, 16, 32), pick(rng, 1, 3)
        pads = [k // 2] * (2 * rank - 2)
        if kind == "conv":
            return net.conv(x, channels, filters, *[k] * (rank - 1), pads=pads), [filters, *spatial]
        weight = np.swapaxes(net.normal(filters, channels, *[k] * (rank - 1)), 0, 1)
        return net.ConvTranspose(x, weight, pads=pads), [filters, *spatial]
    if kind == "reshape":
        first = pick(rng, *(n for n in (1, 2, 8, 16, 32) if size % n == 0))
        new = [first, *factors(rng, size // first, pick(rng, 1, 2, 2, 3))]
        return net.Reshape(x, [pick(rng, 0, -1), *new]), new
    if kind == "transpose":
        order = rng.permutation(rank)
        return net.Transpose(x, perm=[0, *(order + 1).tolist()]), [shape[i] for i in order]
    if kind == "concat":
        return net.Concat(x, net.Tanh(x), axis=axis + 1), resized(2 * shape[axis])
    if kind == "slice":
        start, step = int(rng.integers(shape[axis])), pick(rng, 1, 1, 2)
        return net.Slice(x, [start], [9999], [axis + 1], [step]), resized(len(range(start, shape[axis], step)))
    if kind == "pool" and spatial:
        pool = net.AveragePool if smooth else pick(rng, net.AveragePool, net.MaxPool)
        return pool(x, kernel_shape=[3] * (rank - 1), pads=[1] * (2 * rank - 2)), shape
    if kind == "pad":
        pads = np.zeros((2, rank + 1), int)
        pads[:, axis + 1] = 1, 2
        return net.Pad(x, pads.ravel().tolist(), mode=pick(rng, "constant", "edge")), resized(shape[axis] + 3)
    if kind == "gather":
        return net.Gather(x, rng.integers(0, shape[axis], 8).tolist(), axis=axis + 1), resized(8)
    if kind == "dense":
        return net.MatMul(x, net.normal(16, shape[-1]).T), [*shape[:-1], 16]
    if kind == "norm":
        scales = [1 + abs(net.normal(channels)) for _ in range(4)]
        layer_norm = net.LayerNormalization(x, 1 + net.normal(shape[-1]), epsilon=0.1)
        return layer_norm if smooth else pick(rng, layer_norm, net.BatchNormalization(x, *scales)), shape
    if kind == "softmax":
        return net.Add(x, net.Softmax(x, axis=axis + 1)), shape
    if kind == "scale":
        return net.Add(x, net.Mul(net.ReduceMean(x, [axis + 1]), 0.5)), shape
    if kind == "select" and not smooth:
        return net.Where(net.Greater(x, 0.0), x, net.Mul(x, 0.3)), shape
    if kind == "repeat" and size < 3000:
        return net.Tile(x, [1, *(2 if i == axis else 1 for i in range(rank))]), resized(2 * shape[axis])
    return pick(rng, net.Tanh, net.Gelu, *() if smooth else (net.Relu, net.LeakyRelu))(x), shape


def graph(seed, smooth):
    shape = [[16, 6], [16, 4, 6], [8, 2, 2, 6]][seed % 3]
    net = Net(seed, x=("batch" if seed % 2 else 2, *shape))
    tensors = [("x", shape)]
    for _ in range(net.rng.integers(5, 13)):
        tensors.append(grow(net, *pick(net.rng, *tensors[-1:] * 4, *tensors[-3:]), smooth))
    extra = pick(net.rng, *tensors[1:])[0]
    model = net.model(*dict.fromkeys([tensors[-1][0]] if smooth else [tensors[-1][0], extra]))
    return model, [net.feed(batch=2), net.feed(batch=2), net.feed(batch=1)]


def check_gradient(model, feeds):
    """Along one direction, against onnxruntime's difference quotient."""
    rng, x = np.random.default_rng(0), feeds["x"]
    block = onnx_mx_import.import_to_gluon(model, trainable=True)
    data = mx.nd.array(x)
    data.attach_grad()
    with mx.autograd.record():
        y = block(data)
    weights = rng.standard_normal(y.shape, "f")
    y.backward(mx.nd.array(weights))
    gradient = data.grad.asnumpy()
    step = 2e-3 * (rng.standard_normal(x.shape, "f") + gradient / gradient.std())
    above, below = (run_onnxruntime(model, {"x": x + sign * step})[0].astype(float) for sign in (1, -1))
    np.testing.assert_allclose((gradient * step).sum(), ((above - below) * weights).sum() / 2, rtol=2e-2)


if __name__ == "__main__":
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        print("seed", seed, flush=True)
        model, feeds = graph(seed, smooth=sys.argv[1] == "gradients")
        if sys.argv[1] == "gradients":
            check_gradient(model, feeds[0])
        else:
            check_model(model, *feeds, optimize=seed % 4 < 2)
