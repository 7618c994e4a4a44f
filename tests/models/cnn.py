"""Image classifiers: a small one with the ordinary layers, and ResNet-50."""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self, width=8, classes=10):
        super().__init__()
        self.stem = nn.Sequential(_normed(3, width, 3), nn.ReLU(), nn.MaxPool2d(2))
        # A BatchNorm that follows no convolution is one that the exporters cannot fold away.
        self.left = nn.Sequential(nn.BatchNorm2d(width), nn.Conv2d(width, width, 3, padding=1))
        self.right = nn.Sequential(nn.AvgPool2d(3, 1, 1), nn.Conv2d(width, width, 1))
        self.pool = nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(2 * width, classes), nn.Softmax(1))

    def forward(self, image):
        x = self.stem(image)
        return self.head(self.pool(torch.cat([self.left(x), self.right(x)], dim=1)))


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.layers = nn.Sequential(
            _normed(inputs, width, 1),
            nn.ReLU(),
            _normed(width, width, 3, stride),
            nn.ReLU(),
            _normed(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else _normed(inputs, 4 * width, 1, stride)

    def forward(self, x):
        return torch.relu(self.layers(x) + self.shortcut(x))


def resnet50(width=64, classes=1000):
    layers, channels = [_normed(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], width
    for stage, depth in enumerate((3, 4, 6, 3)):
        for block in range(depth):
            layers.append(Bottleneck(channels, width << stage, 2 if stage and not block else 1))
            channels = 4 * width << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


def _normed(inputs, outputs, kernel, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))
