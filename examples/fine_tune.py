"""Cut a classifier at a named tensor, add a new head, train, and export again.

    python examples/fine_tune.py classifier.onnx FEATURE_TENSOR -o tuned

The data here is made up: images whose class is their brightest channel. Put your own loader in place of `batches`.
"""

import argparse
from collections.abc import Iterator

import mxnet as mx
import numpy as np

import onnx_mx_import

CLASSES = 3


def batches(count: int, side: int) -> Iterator[tuple[mx.nd.NDArray, mx.nd.NDArray]]:
    rng = np.random.default_rng(0)
    for _ in range(count):
        labels = rng.integers(CLASSES, size=16)
        images = rng.standard_normal((16, 3, side, side)) + np.eye(3)[labels, :, None, None]
        yield mx.nd.array(images), mx.nd.array(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune an image classifier in MXNet.")
    parser.add_argument("model")
    parser.add_argument("features", help="the ONNX tensor that feeds the new head")
    parser.add_argument("-o", "--output", default="tuned")
    parser.add_argument("--side", type=int, default=32, help="the images' height and width")
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()

    mx.random.seed(0)
    head = mx.gluon.nn.Dense(CLASSES)
    head.initialize()
    network = mx.gluon.nn.HybridSequential()
    network.add(onnx_mx_import.import_to_gluon(arguments.model, outputs=[arguments.features], trainable=True), head)
    network.hybridize()

    trainer = mx.gluon.Trainer(network.collect_params(), "adam", {"learning_rate": 3e-3, "wd": 1e-4})
    cross_entropy = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    for step, (images, labels) in enumerate(batches(arguments.steps, arguments.side), 1):
        with mx.autograd.record():
            loss = cross_entropy(network(images), labels)
        loss.backward()
        trainer.step(len(labels))
        print(f"step {step}: loss {loss.mean().asscalar():.4f}")
    network.export(arguments.output)


if __name__ == "__main__":
    main()
