"""SmolVLM as two graphs: one that reads a picture into its prompt, and one that says the next word."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Look(nn.Module):
    def __init__(self, model: Any, before: list[int], after: list[int]) -> None:
        """`before` and `after` are the prompt's tokens round the picture."""
        super().__init__()
        self.vision, self.connector = model.vision_model, model.connector
        self._before, self._after = (model.text_model.embed_tokens.weight[ids].detach() for ids in (before, after))

    def forward(self, image: Tensor) -> Tensor:
        """RGB bytes (1, S, S, 3) to the prompt's embeddings (N, width)."""
        vision = self.vision
        patches = vision.embeddings.patch_embedding(image.permute(0, 3, 1, 2).float() / 127.5 - 1)
        tokens = patches.flatten(2).transpose(1, 2) + vision.embeddings.position_embedding.weight
        tokens = vision.post_layernorm(vision.encoder(inputs_embeds=tokens).last_hidden_state)
        return torch.cat([self._before, self.connector(tokens)[0], self._after])


class Speak(nn.Module):
    """The library's decoder keeps its keys and values in an object, which cannot be exported."""

    def __init__(self, text: Any, head: nn.Module) -> None:
        super().__init__()
        self.text, self.head, self._head_width = text, head, text.config.head_dim

    def forward(self, states: Tensor, places: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Embeddings (N, width) at `places` (N,), after those in `memory` (layers, 2, groups, most, head width).

        Gives the next token, its embedding, and what the N add to the memory.
        """
        angles = (places[:, None] * self.text.rotary_emb.inv_freq).repeat(1, 2)
        remembered = (torch.arange(memory.shape[3]) < places[0]).expand(places.shape[0], -1)
        mask, added = torch.where(torch.cat([remembered, places <= places[:, None]], 1), 0.0, -1e9), []
        cos, sin = angles.cos(), angles.sin()

        def heads(values: Tensor, turned: bool) -> Tensor:
            values = values.unflatten(1, (-1, self._head_width)).transpose(0, 1)
            first, second = values.chunk(2, 2)
            return values * cos + torch.cat([-second, first], 2) * sin if turned else values

        for layer, known in zip(self.text.layers, memory, strict=True):
            attention, normal = layer.self_attn, layer.input_layernorm(states)
            added.append(torch.stack([heads(attention.k_proj(normal), True), heads(attention.v_proj(normal), False)]))
            keys, values = torch.cat([known, added[-1]], 2)[:, :, None]
            queries = heads(attention.q_proj(normal), True).unflatten(0, (len(keys), -1))
            weights = functional.softmax(queries @ keys.transpose(2, 3) / self._head_width**0.5 + mask, 3)
            states = states + attention.o_proj((weights @ values).permute(2, 0, 1, 3).flatten(1))
            states = states + layer.mlp(layer.post_attention_layernorm(states))
        token = self.head(self.text.norm(states[-1:])).argmax(1)
        return token, self.text.embed_tokens(token), torch.stack(added)
