"""Make vocoder.onnx, a tiny MelGAN with random weights: (batch, 80, frames) -> (batch, 1, 20 * frames).

Needs torch and onnxscript.
"""

from pathlib import Path

import torch
from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass
from torch import nn
from torch.nn.utils.parametrizations import weight_norm


def conv(inputs, outputs, kernel, dilation=1):
    layer = nn.Conv1d(inputs, outputs, kernel, dilation=dilation)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return nn.Sequential(nn.ReflectionPad1d(dilation * (kernel // 2)), weight_norm(layer))


class Stage(nn.Module):
    """Halves the channels and makes time `rate` times as long."""

    def __init__(self, channels, rate):
        super().__init__()
        layer = nn.ConvTranspose1d(channels, channels // 2, 2 * rate, rate, (rate + 1) // 2, output_padding=rate % 2)
        nn.init.normal_(layer.weight, std=(2 * channels) ** -0.5)
        self.upsample = nn.Sequential(nn.LeakyReLU(0.2), weight_norm(layer))
        self.residual = nn.Sequential(nn.LeakyReLU(0.2), conv(channels // 2, channels // 2, 3, dilation=3))

    def forward(self, x):
        x = self.upsample(x)
        return x + self.residual(x)


def main():
    torch.manual_seed(0)
    model = nn.Sequential(conv(80, 32, 7), Stage(32, 5), Stage(16, 4), nn.LeakyReLU(0.2), conv(8, 1, 7), nn.Tanh())
    program = torch.onnx.export(
        model.eval(),
        (torch.randn(2, 80, 20),),
        input_names=["mel"],
        output_names=["audio"],
        dynamic_shapes=({0: "batch", 2: "frames"},),
    )
    ClearMetadataAndDocStringPass()(program.model)  # the exporter records stack traces, with their paths
    program.save(Path(__file__).with_name("vocoder.onnx"), external_data=False)


if __name__ == "__main__":
    main()
