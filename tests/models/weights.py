"""Random weights that keep the signal alive.

With torch's default weights a deep model's output is mostly its last bias, and a wrong early layer goes unseen.
"""

from torch import nn
from torch.nn.utils import parametrize

LEVEL = 0.5  # low enough that a final tanh does not saturate
WEIGHTED = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d, nn.Linear)
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.LayerNorm, nn.GroupNorm)


def calibrate(model, example):
    """Scale each layer, in the order it runs, to give LEVEL on the example; make biases and norms non-trivial."""
    hooks = {}

    def rescale(layer, args):
        hooks.pop(layer).remove()
        if layer.bias is not None:
            layer.bias.zero_()
        gain = layer.parametrizations.weight.original0 if parametrize.is_parametrized(layer) else layer.weight
        gain.mul_(LEVEL / layer.forward(*args).square().mean().sqrt())
        if layer.bias is not None:
            layer.bias.normal_(std=0.1 * LEVEL)

    for layer in model.modules():
        if isinstance(layer, WEIGHTED):
            hooks[layer] = layer.register_forward_pre_hook(rescale)
        elif isinstance(layer, NORMS):
            _perturb(layer)
    model(*example)
    for hook in hooks.values():
        hook.remove()


def _perturb(norm):
    norm.weight.uniform_(0.8, 1.2)
    norm.bias.normal_(std=0.1 * LEVEL)
    if hasattr(norm, "running_mean"):
        norm.running_mean.normal_(std=0.1 * LEVEL)
        norm.running_var.uniform_(0.5 * LEVEL**2, 1.5 * LEVEL**2)
