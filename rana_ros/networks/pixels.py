"""Preparing images for the vision transformers."""

import numpy as np
import torch
from torch import Tensor

from rana_ros.core.geometry import Array

_MEAN = (0.485, 0.456, 0.406)
_STD = (0.229, 0.224, 0.225)


def normalise(images: Tensor) -> Tensor:
    """Grey levels (B, H, W, 3) to ImageNet's standard scores (B, 3, H, W)."""
    mean, std = (torch.tensor(values, device=images.device) for values in (_MEAN, _STD))
    return ((images.float() / 255 - mean) / std).permute(0, 3, 1, 2)


def shrink(images: Tensor, side: int) -> Tensor:
    """Square images (B, S, S, 3) resized as DEBiT does it: antialiased, in float32, and rounded once."""
    if images.shape[1] == side:
        return images
    weights = torch.tensor(_triangles(images.shape[1], side), device=images.device)
    return (weights @ images.float().permute(0, 3, 1, 2) @ weights.T).round().permute(0, 2, 3, 1)


def _triangles(before: int, after: int) -> Array:
    scale = before / after
    apart = np.abs(np.arange(before) + 0.5 - scale * (np.arange(after)[:, None] + 0.5))
    weights = np.maximum(1 - apart / max(scale, 1), 0)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
