"""Frozen DINOv2-small, arranged so that one pass gives the retrieval descriptor and the patch tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from rana_ros.core.shapes import DESCRIPTOR, GRID, IMAGE_PX
from rana_ros.networks.pixels import normalise

TAPS = (4, 8, 12)
"""Early layers keep texture, late ones meaning; matching needs both."""


class Encoder(nn.Module):
    def __init__(self, source: str) -> None:
        super().__init__()
        dino = Dinov2Model.from_pretrained(source, attn_implementation="eager").eval()
        self.patches, self.layers, self.norm = dino.embeddings.patch_embeddings, dino.encoder.layer, dino.layernorm
        with torch.no_grad():
            blank = torch.zeros(1, 1 + GRID * GRID, DESCRIPTOR)
            positions = dino.embeddings.interpolate_pos_encoding(blank, IMAGE_PX, IMAGE_PX)
            positions[:, :1] += dino.embeddings.cls_token
        self.positions = nn.Parameter(positions)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """RGB bytes (1, 224, 224, 3) to the unit class token (1, 384) and patch tokens (1, PATCHES, TOKEN)."""
        pixels = normalise(image)
        hidden = functional.pad(self.patches(pixels), (0, 0, 1, 0)) + self.positions
        taps = []
        for number, layer in enumerate(self.layers, 1):
            hidden = layer(hidden)
            if number in TAPS:
                taps.append(functional.layer_norm(hidden[:, 1:], (DESCRIPTOR,), *_identity(hidden.device)))
        quarters = functional.pixel_unshuffle(functional.avg_pool2d(pixels, IMAGE_PX // GRID // 2), 2)
        tokens = torch.cat([*taps, quarters.flatten(2).transpose(1, 2)], -1)
        return functional.normalize(self.norm(hidden[:, 0]), dim=-1), tokens


def _identity(device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.ones(DESCRIPTOR, device=device), torch.zeros(DESCRIPTOR, device=device)
