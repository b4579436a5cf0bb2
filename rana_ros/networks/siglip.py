"""SigLIP's words for each of many boxes in a picture, for the price of one pass."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Regions(nn.Module):
    """SigLIP pools its patches by attention. Here that attention is confined to each box in turn."""

    def __init__(self, vision: Any, words: Tensor) -> None:
        super().__init__()
        self._words = words
        self.vision, self._side = vision, vision.config.image_size // vision.config.patch_size

    def forward(self, image: Tensor, boxes: Tensor) -> Tensor:
        """RGB bytes (1, S, S, 3), and corners (B, 4) as shares of the picture, to the words' logits (B, W)."""
        vision, head = self.vision, self.vision.head
        tokens = vision.embeddings(image.permute(0, 3, 1, 2).float() / 127.5 - 1)
        tokens = vision.post_layernorm(vision.encoder(inputs_embeds=tokens).last_hidden_state)[0]
        projections = zip(head.attention.in_proj_weight.chunk(3), head.attention.in_proj_bias.chunk(3), strict=True)
        query, keys, values = (
            functional.linear(one, *projection).unflatten(1, (head.attention.num_heads, -1)).transpose(0, 1)
            for one, projection in zip((head.probe[0], tokens, tokens), projections, strict=True)
        )
        logits = query @ keys.transpose(1, 2) / query.shape[2] ** 0.5
        pooled = ((logits + self._log_cover(boxes)).softmax(2) @ values).transpose(0, 1).flatten(1)
        pooled = head.attention.out_proj(pooled)
        return functional.normalize(pooled + head.mlp(head.layernorm(pooled)), dim=1) @ self._words.T

    def _log_cover(self, boxes: Tensor) -> Tensor:
        """(B, patches). A patch that a box only grazes counts for very little."""
        starts, corners = torch.arange(self._side), boxes[..., None] * self._side
        spans = (torch.minimum(corners[:, 2:], starts + 1) - torch.maximum(corners[:, :2], starts)).clamp(1e-6)
        return 3 * (spans[:, 1, :, None] * spans[:, 0, None]).flatten(1).log()
