"""A torch model together with all that is needed to feed and export it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

from .weights import calibrate

EXPORTERS = ("dynamo", "torchscript", "torchscript-unfolded")


@dataclass(frozen=True)
class Case:
    name: str
    model: Callable  # () -> nn.Module, whose forward takes the inputs in their order
    feed: Callable  # (rng, batch, length) -> {input name: array}
    outputs: tuple = ("output",)
    lengths: tuple = (20, 13, 37, 8)  # the exported length, then three others
    unsupported: dict = field(default_factory=dict)  # exporter -> why it cannot export this model

    @property
    def exporters(self):
        return tuple(exporter for exporter in EXPORTERS if exporter not in self.unsupported)

    @property
    def sizes(self):
        """Pairs of (batch, length) that differ from the exported one."""
        return tuple(zip((1, 2, 3), self.lengths[1:]))

    def inputs(self, batch=1, length=None, seed=0):
        return self.feed(np.random.default_rng(seed), batch, self.lengths[0] if length is None else length)

    def example(self):
        """The tensors that the model is exported with. Batch 2, since torch.export takes a 1 for a constant."""
        return tuple(torch.from_numpy(array) for array in self.inputs(batch=2).values())

    def dynamic_axes(self):
        """{input name: {axis: dim name}} for the axes that the feed varies with batch or length."""
        length = self.lengths[0]
        base, wider, longer = self.inputs(2, length), self.inputs(3, length), self.inputs(2, 2 * length)
        axes = {name: {} for name in base}
        for name, array in base.items():
            for axis, size in enumerate(array.shape):
                if wider[name].shape[axis] != size:
                    axes[name][axis] = "batch"
                elif longer[name].shape[axis] != size:
                    axes[name][axis] = "time" if size == length else f"{name}_time"
        return axes

    def build(self):
        """The model in eval mode, with the same weights on every call."""
        with torch.random.fork_rng(), torch.no_grad():
            torch.manual_seed(0)
            model = self.model().eval()
            calibrate(model, self.example())
        return model


def run_torch(model, inputs):
    """The outputs of a built model for {input name: array}, as a list of arrays."""
    with torch.no_grad():
        outputs = model(*(torch.from_numpy(array) for array in inputs.values()))
    return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else (outputs,))]
