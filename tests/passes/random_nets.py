"""Seeded random graphs of the kinds that the passes rewrite. Run as a program, it checks them against onnxruntime."""

import sys

import numpy as np

from tests.passes.nets import Net
from tests.support import check_model

CHANNELS = (1, 2, 4, 8, 16, 24, 32, 48)


def pick(net, options):
    return options[net.rng.integers(len(options))]


def activation(net, x):
    return pick(net, (net.Relu, net.Tanh, net.Sigmoid, net.LeakyRelu, net.Abs, lambda x: net.Clip(x, 0.0, 6.0)))(x)


def stack(seed):
    """1-D convolutions with every kind of padding, upsampling, branches and gates."""
    net = Net(seed, x=("batch", 8, "time"))
    x, channels, outputs, rate = net.conv("x", 8, 16, 3, pads=[1, 1]), 16, [], 1

    def number(low, high):
        return int(net.rng.integers(low, high + 1))

    def same_length(x, inputs, filters):
        kernel, dilation, mode = number(1, 7), number(1, 3), pick(net, ("constant", "constant", "reflect", "edge"))
        span = (kernel - 1) * dilation
        before = pick(net, (span // 2, span // 2, span, 0))
        group = pick(net, (1, 1, int(np.gcd(inputs, filters))))
        if mode == "constant":
            return net.conv(x, inputs, filters, kernel, dilations=[dilation], pads=[before, span - before], group=group)
        return net.conv(net.pad(x, before, span - before, mode), inputs, filters, kernel, dilations=[dilation])

    for _ in range(number(3, 7)):
        kind, filters = number(0, 9), pick(net, CHANNELS)
        if kind == 0 and rate < 12:
            stride = number(1, 5)
            kernel = number(max(stride - 1, 1), 3 * stride)
            pads, extra = [number(0, kernel // 2), number(0, kernel // 2)], [number(0, stride - 1)]
            weight = net.normal(filters, channels, kernel).transpose(1, 0, 2)
            x = net.ConvTranspose(x, weight, net.normal(filters), strides=[stride], pads=pads, output_padding=extra)
            channels, rate = filters, rate * stride
        elif kind == 1:
            x = net.Add(*pick(net, (list, reversed))([x, same_length(activation(net, x), channels, channels)]))
        elif kind == 2:
            both = same_length(x, channels, 2 * filters)
            halves = [net.Slice(both, [start], [start + filters], [1]) for start in (0, filters)]
            x, channels = net.Mul(net.Tanh(halves[0]), net.Sigmoid(halves[1])), filters
        elif kind == 3:
            x = pick(net, (net.Mul, net.Div, net.Add))(x, pick(net, (3.0, -0.7, 1 + abs(net.normal(channels, 1)))))
        elif kind == 4:
            x, channels = net.Concat(x, same_length(x, channels, filters), axis=1), channels + filters
        elif kind == 5:
            x = net.pad(x, number(-1, 3), number(-1, 3), pick(net, ("constant", "edge")))
        elif kind == 6:
            x = pick(net, (net.Add, net.Sub))(x, net.ReduceMean(x, [number(1, 2)]))
        elif kind == 7:
            x, channels = net.conv(x, channels, filters, 2, pads=[1, 1], strides=[number(1, 2)]), filters
        else:
            x, channels = activation(net, same_length(x, channels, filters)), filters
        if not number(0, 5):
            outputs.append(x)
    model = net.model(*dict.fromkeys([*outputs, same_length(x, channels, pick(net, CHANNELS))]))
    return model, [net.feed(batch=2, time=number(170, 450)), net.feed(batch=1, time=number(80, 170))]


def mesh(seed):
    """2-D convolutions and dense layers whose results are read in many ways, which MXNet's fusion finds hard."""
    size = (8, 16, 32)[seed % 3]
    net = Net(seed, x=("batch", size, size, size) if seed % 4 == 0 else ("batch", size, 3, size))
    tensors = ["x"]

    def batch_norm(x):
        return net.BatchNormalization(x, *(net.normal(size) for _ in range(3)), 1 + abs(net.normal(size)))

    steps = (
        lambda x, y: net.conv(x, size, size, 1, 1),
        lambda x, y: net.conv(x, size, size, 3, 3, pads=[1] * 4),
        lambda x, y: batch_norm(net.conv(x, size, size, 1, 1)),
        lambda x, y: net.Add(net.MatMul(x, net.normal(size, size)), net.normal(size)),
        lambda x, y: activation(net, x),
        lambda x, y: net.Relu(x),
        lambda x, y: net.MatMul(net.Softmax(net.Div(net.MatMul(x, net.Transpose(y, perm=[0, 1, 3, 2])), 9.0)), y),
        lambda x, y: net.Softmax(x),
        lambda x, y: batch_norm(x),
        net.Add,
        net.Add,
        net.Add,
        net.Mul,
    )
    for _ in range(net.rng.integers(4, 12)):
        tensors.append(pick(net, steps)(pick(net, tensors[-2:]), pick(net, tensors)))
    read = {name for node in net.nodes for name in node.input}
    outputs = [x for x in tensors[1:] if x not in read or not net.rng.integers(5)]
    return net.model(*outputs), [net.feed(batch=2), net.feed(batch=2), net.feed(batch=1)]


if __name__ == "__main__":
    make = {"stack": stack, "mesh": mesh}[sys.argv[1]]
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        print("seed", seed, flush=True)
        model, feeds = make(seed)
        check_model(model, *feeds)
