"""The observation encoder x: a half-width ResNet-18. Parameters are named as in DEBiT's checkpoints."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rana_ros.core.architecture import MONOCULAR


def _convolution(before: int, after: int, kernel: int, stride: int = 1, groups: int = 16) -> list[nn.Module]:
    return [nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False), nn.GroupNorm(groups, after)]


class Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.convs = nn.Sequential(*_convolution(before, after, 3, stride), nn.ReLU(), *_convolution(after, after, 3))
        self.downsample = nn.Sequential(*_convolution(before, after, 1, stride)) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.convs(x) + self.downsample(x))


class Standardise(nn.Module):
    """DEBiT's running statistics, which are held fixed here."""

    _mean: Tensor
    _var: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_mean", torch.full((1, 3, 1, 1), 0.45))
        self.register_buffer("_var", torch.full((1, 3, 1, 1), 0.05))
        self.register_buffer("_count", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self._mean) / self._var.clamp(min=0.01).sqrt()


def compression_channels(camera_px: int) -> tuple[int, int]:
    """The channels of the last convolution, and the cells that it gives."""
    cells = math.ceil(camera_px // 2 / 32) ** 2
    return round(2048 / cells), cells


class Monocular(nn.Module):
    def __init__(self, camera_px: int) -> None:
        super().__init__()
        channels, cells = compression_channels(camera_px)
        backbone, resnet = nn.Sequential(), nn.Sequential()
        backbone.add_module("conv1", nn.Sequential(*_convolution(3, 32, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)))
        for number, (before, after) in enumerate([(32, 32), (32, 64), (64, 128), (128, 256)], 1):
            backbone.add_module(f"layer{number}", nn.Sequential(Block(before, after), Block(after, after)))
        resnet.add_module("running_mean_and_var", Standardise())
        resnet.add_module("backbone", backbone)
        resnet.add_module("compression", nn.Sequential(*_convolution(256, channels, 3, groups=1), nn.ReLU()))
        self.resnet, self.fc = resnet, nn.Linear(channels * cells, MONOCULAR)

    def forward(self, images: Tensor) -> Tensor:
        """RGB bytes (B, S, S, 3) to (B, MONOCULAR)."""
        pixels = functional.avg_pool2d(images.permute(0, 3, 1, 2).float() / 255, 2)
        return functional.relu(self.fc(self.resnet(pixels).flatten(1)))
