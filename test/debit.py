"""The made-up weights and images behind the DEBiT reference outputs, by the rules in that data's README."""

import zlib

import numpy as np
import torch

from rana_ros.core.architecture import Architecture
from rana_ros.networks.agent import Agent


def weight(key, shape):
    u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
    if key.endswith("._var"):
        value = np.reshape([0.004, 0.05, 0.09], shape)
    elif key.endswith("._mean"):
        value = 0.45 + 0.1 * u
    elif key.endswith("._count"):
        value = np.array(1000.0)
    elif "pos_embed" in key or "action_embedding" in key:
        value = u
    elif len(shape) == 1:
        value = 1 + 0.2 * u if key.endswith(".weight") else 0.1 * u
    else:
        value = u * np.sqrt(3 / np.prod(shape[1:]))
    damped = "pos_embed", "patch_embed", "decoder_embed", "attn.proj.", "fc2"
    if (len(shape) == 4 and key.endswith(".weight")) or any(part in key for part in damped):
        value = value * 0.03
    return torch.tensor(value, dtype=torch.float32)


def state_dict(size):
    with torch.device("meta"):
        ours = Agent(Architecture(binocular=size, camera_px=224, context="none")).state_dict()
    return {f"actor_critic.{key}": weight(f"actor_critic.{key}", tuple(value.shape)) for key, value in ours.items()}


def image(n, roll=0):
    y, x, c = np.indices((224, 224, 3))
    pixels = np.abs(((n + c) * x + (4 - n) * y) % 384 - 192) + np.random.RandomState(n).randint(0, 64, (224, 224, 3))
    pixels = np.roll(pixels, roll, 1)
    border = (np.minimum(x, y) < 3) | (np.maximum(x, y) > 220)
    return np.where(border, pixels // 8 * 8, pixels).astype(np.uint8)
