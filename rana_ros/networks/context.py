"""The context encoder c, in the two variants of RANa's section 3.1 and appendix B.

Each takes `passed` (..., N, P), what an item says about the observation, and `rest` (..., N, R).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

WAYPOINT = 8
_WIDTH = 128


def describe_waypoints(waypoints: Tensor) -> Tensor:
    """(..., 3) to (..., WAYPOINT). A few degrees decide between a step and a turn, so small bearings are magnified."""
    bearing, distance, confidence = waypoints.unbind(-1)
    across, near = distance * bearing.sin(), torch.exp(-3 * distance)
    angles = [bearing.cos(), bearing.sin(), bearing, (5 * bearing).tanh()]
    parts = [*angles, (2 * across).tanh(), distance.log1p(), 2 * near, confidence]
    return torch.stack(parts, -1) * (confidence > 0)[..., None]


class GumbelSelector(nn.Module):
    """Equation 2, straight through at temperature 1. The noise is an input, so that PPO meets the same choice again."""

    def __init__(self, passed: int, rest: int) -> None:
        super().__init__()
        self.score, self.width = nn.Linear(passed + rest, 1), passed

    def forward(self, passed: Tensor, rest: Tensor, noise: Tensor) -> Tensor:
        soft = functional.softmax(self.score(torch.cat([passed, rest], -1))[..., 0] + noise, -1)
        hard = torch.arange(soft.shape[-1], device=soft.device) == soft.argmax(-1, keepdim=True)
        return ((hard + (soft - soft.detach()))[..., None] * passed).sum(-2)


class AttentionEncoder(nn.Module):
    def __init__(self, item: int, size: int, width: int, norm_first: bool) -> None:
        super().__init__()
        self.reduce, self.positions = nn.Linear(item, _WIDTH), nn.Parameter(0.1 * torch.randn(size, _WIDTH))
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(_WIDTH, 4, 256, 0, batch_first=True, norm_first=norm_first) for _ in range(2))
        )
        self.fuse = nn.Sequential(nn.Flatten(), nn.Linear(size * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, width))
        self.width = width

    def forward(self, passed: Tensor, rest: Tensor) -> Tensor:
        tokens = self.reduce(torch.cat([passed, rest], -1)) + self.positions
        return torch.reshape(self.fuse(self.layers(tokens.flatten(0, -3))), (*tokens.shape[:-2], -1))
