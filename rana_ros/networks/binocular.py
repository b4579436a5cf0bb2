"""The binocular head on frozen DINOv2 tokens, in three parts.

`Lift` runs once for each image. `Match` and `Judge` run for each pair, before and after the pose is solved from the
matches (`perception/alignment.py`).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rana_ros.core import shapes
from rana_ros.core.shapes import BEAMS, CODE, CODES, GRID, LENS, TOKEN, TOKEN_LIMIT, UNMATCHED

WIDTH = 128
SHARPNESS = 20.0
"""From the cosine of two codes to a logit."""


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.query = nn.Linear(WIDTH, WIDTH // 2)
        self.key_value = nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Linear(WIDTH // 2, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.local(x.unflatten(1, (GRID, GRID)).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2)
        normed = self.norm(x)
        # Attending to squares of four patches costs a quarter, and context needs no finer detail.
        squares = normed.reshape(-1, GRID // 2, 2, GRID // 2, 2, WIDTH).mean((2, 4)).flatten(1, 2)
        query = self.query(normed).unflatten(2, (2, -1)).transpose(1, 2)
        key, value = self.key_value(squares).unflatten(2, (2, 2, -1)).permute(2, 0, 3, 1, 4)
        attention = (query @ key.transpose(2, 3) / query.shape[-1] ** 0.5).softmax(-1)
        x = x + self.mix((attention @ value).transpose(1, 2).flatten(2))
        return torch.add(x, self.mlp(x))


class Lift(nn.Module):
    """Gives each patch a code to match by and a depth, and each column the range to the first obstacle."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Linear(TOKEN, WIDTH + CODE)
        self.colour = nn.Linear(12, WIDTH)
        self.lens = nn.Sequential(nn.Linear(LENS, WIDTH // 2), nn.ReLU(), nn.Linear(WIDTH // 2, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(4)), nn.LayerNorm(WIDTH))
        self.describe = nn.Linear(WIDTH, CODE)
        self.shape = nn.Linear(WIDTH, 4 + 3 * BEAMS // GRID)

    def forward(self, tokens: Tensor, lens: Tensor) -> tuple[Tensor, Tensor]:
        """(B, PATCHES, TOKEN) and (B, PATCHES, LENS) to patches (B, PATCHES, PATCH) and a scan (B, BEAMS, 2).

        A scan holds log ranges and, as with depths, the scale of their Laplace error.
        """
        tokens = tokens.clamp(-TOKEN_LIMIT, TOKEN_LIMIT)
        x, direct = self.tokens(tokens).split([WIDTH, CODE], -1)
        x = self.blocks(x + self.colour(tokens[..., -12:]) + self.lens(lens))
        codes = functional.normalize((direct + self.describe(x)).float(), dim=-1)
        with torch.autocast(x.device.type, enabled=False):
            unmatched, depth, on_floor, sigma, beams = self.shape(x.float()).split([1, 1, 1, 1, 3 * BEAMS // GRID], -1)
        # A patch of floor has a depth that follows from the mounting alone.
        log_depth = torch.lerp(depth + 1, lens[..., :1], torch.sigmoid(on_floor - 1))
        colour = tokens[..., -12:].float().unflatten(-1, (3, 4)).mean(-1)
        patches = torch.cat([codes, 0.6 + unmatched / 10, log_depth, _positive(sigma), colour], -1)
        # Each beam chooses among the patches of its column.
        vote, offset, spread = beams.unflatten(-1, (3, -1)).permute(2, 0, 1, 3)
        columns = [part.reshape(-1, GRID, BEAMS) for part in (vote, log_depth.detach() + offset, spread)]
        weights = columns[0].softmax(1)
        scan = torch.stack([(weights * columns[1]).sum(1), _positive((weights * columns[2]).sum(1))], -1)
        return patches, scan


def _positive(x: Tensor) -> Tensor:
    return 0.015 + functional.softplus(x - 1)


def match_logits(source: Tensor, target: Tensor) -> Tensor:
    """(B, PATCHES, PATCHES + 1): where in `target` each patch of `source` lies; the last column is nowhere."""
    scaled = SHARPNESS * source[..., : UNMATCHED + 1]
    return torch.cat([scaled[..., CODES] @ target[..., CODES].transpose(1, 2), scaled[..., UNMATCHED:]], -1)


class Match(nn.Module):
    def forward(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each patch: its best partner, their cosine, and the probabilities in the window round that partner."""
        logits = match_logits(source, target)
        best, partner = logits[..., :-1].max(-1)
        window = logits.softmax(-1).gather(2, torch.tensor(shapes.WINDOWS)[partner])
        return partner, best / SHARPNESS, window * torch.tensor(shapes.IN_WINDOW).float()[partner]


class Judge(nn.Module):
    """Looks at how well a solved pose explains both images."""

    def __init__(self) -> None:
        super().__init__()
        self.patch = nn.Sequential(nn.Linear(shapes.PATCH_CLUES, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())
        self.pair = nn.Sequential(
            nn.Linear(4 * 32 + shapes.PAIR_CLUES, 96), nn.ReLU(), nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 4)
        )

    def forward(self, patch_clues: Tensor, pair_clues: Tensor) -> Tensor:
        """(B, 2, PATCHES, PATCH_CLUES) and (B, PAIR_CLUES) to (B, 4).

        These are the logit that the pose is right, its log error in metres and in radians, and co-visibility's logit.
        """
        hidden = self.patch(patch_clues)
        sides = torch.cat([(hidden.mean(2) + 1e-3).sqrt() * 3, hidden.square().mean(2).log1p()], -1)
        verdict: Tensor = self.pair(torch.cat([sides.amin(1), sides.amax(1), pair_clues], -1))
        return verdict
