"""CroCo's binocular encoder, as DEBiT uses it. Parameters are named as in the official checkpoints.

It runs in three parts, so that nothing is computed twice: `encode` for each image, `remember` for each image that is
compared *with*, and `compare` for each pair.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rana_ros.core.architecture import CrocoShape
from rana_ros.networks.pixels import normalise, shrink

_PATCH_PX = 16
_ADAPTER_SCALE = 0.1


def _norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-6)


def _angles(side: int, count: int, base: float) -> tuple[Tensor, Tensor]:
    """(T, count) for each token's row, and for its column."""
    tokens, rates = torch.arange(side * side)[:, None], base ** (-torch.arange(count, dtype=torch.float64) / count)
    return tokens // side * rates, tokens % side * rates


def sine_cosine(side: int, width: int) -> Tensor:
    rows, columns = _angles(side, width // 4, 10_000)
    return torch.cat([columns.sin(), columns.cos(), rows.sin(), rows.cos()], 1).float()


class Heads(nn.Module):
    """Splits tokens into heads, and gives queries and keys CroCo v2's rotary positions if the model has them."""

    angles: Tensor | None

    def __init__(self, shape: CrocoShape, width: int, count: int) -> None:
        super().__init__()
        self.count, angles = count, None
        if shape.pos_embed != "cosine":
            rows, columns = _angles(shape.side, width // count // 4, float(shape.pos_embed.removeprefix("RoPE")))
            angles = torch.cat([rows, rows, columns, columns], 1).float()
        self.register_buffer("angles", angles, persistent=False)

    def split(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -1, (self.count, -1)).transpose(-2, -3)

    def placed(self, x: Tensor) -> Tensor:
        x = self.split(x)
        if self.angles is None:
            return x
        a, b, c, d = x.chunk(4, -1)
        return x * self.angles.cos() + torch.cat([-b, a, -d, c], -1) * self.angles.sin()


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """One image's queries may meet a batch of memories."""
    weights = (query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5).softmax(-1)
    return torch.flatten((weights @ value).transpose(-2, -3), -2)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: Heads) -> None:
        super().__init__()
        self.qkv, self.proj, self.heads = nn.Linear(width, 3 * width), nn.Linear(width, width), heads

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(x).chunk(3, -1)
        mixed: Tensor = self.proj(_attend(self.heads.placed(query), self.heads.placed(key), self.heads.split(value)))
        return mixed


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: Heads) -> None:
        super().__init__()
        self.projq, self.projk, self.projv, self.proj = (nn.Linear(width, width) for _ in range(4))
        self.heads = heads

    def remember(self, y: Tensor) -> Tensor:
        return torch.stack([self.heads.placed(self.projk(y)), self.heads.split(self.projv(y))], 1)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        mixed: Tensor = self.proj(_attend(self.heads.placed(self.projq(x)), memory[:, 0], memory[:, 1]))
        return mixed


class Mlp(nn.Module):
    """With an AdaptFormer unit beside it, which starts by adding nothing, if `adapter` gives that a width."""

    def __init__(self, width: int, ratio: float, adapter: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(width, int(ratio * width)), nn.Linear(int(ratio * width), width)
        self.adapter = None
        if adapter:
            self.adapter = nn.Sequential(nn.Linear(width, adapter), nn.ReLU(), nn.Linear(adapter, width))
            for parameter in self.adapter[2].parameters():
                nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.fc2(functional.gelu(self.fc1(x)))
        return y if self.adapter is None else torch.add(y, self.adapter(x), alpha=_ADAPTER_SCALE)


class EncoderBlock(nn.Module):
    def __init__(self, shape: CrocoShape, adapter: int) -> None:
        super().__init__()
        width = shape.enc_embed_dim
        self.norm1, self.attn = _norm(width), SelfAttention(width, Heads(shape, width, shape.enc_num_heads))
        self.norm2, self.mlp = _norm(width), Mlp(width, shape.mlp_ratio, adapter)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x))
        return torch.add(x, self.mlp(self.norm2(x)))


class DecoderBlock(nn.Module):
    def __init__(self, shape: CrocoShape, adapter: int) -> None:
        super().__init__()
        width = shape.dec_embed_dim
        heads = Heads(shape, width, shape.dec_num_heads)
        self.norm1, self.attn = _norm(width), SelfAttention(width, heads)
        self.norm2, self.cross_attn = _norm(width), CrossAttention(width, heads)
        self.norm3, self.mlp = _norm(width), Mlp(width, shape.mlp_ratio, adapter)
        self.norm_y = _norm(width) if shape.norm_im2_in_dec else nn.Identity()

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x))
        x = x + self.cross_attn(self.norm2(x), memory)
        return torch.add(x, self.mlp(self.norm3(x)))


class Croco(nn.Module):
    enc_pos_embed: Tensor | None
    dec_pos_embed: Tensor | None

    def __init__(self, shape: CrocoShape, adapters: int = 0) -> None:
        super().__init__()
        self.shape, width, decoder_width = shape, shape.enc_embed_dim, shape.dec_embed_dim
        for name, size in (("enc_pos_embed", width), ("dec_pos_embed", decoder_width)):
            self.register_buffer(name, sine_cosine(shape.side, size) if shape.pos_embed == "cosine" else None)
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, _PATCH_PX, _PATCH_PX)})
        self.enc_blocks = nn.Sequential(*(EncoderBlock(shape, adapters) for _ in range(shape.enc_depth)))
        self.enc_norm, self.decoder_embed = _norm(width), nn.Linear(width, decoder_width)
        self._decoders = [DecoderBlock(shape, adapters) for _ in range(shape.dec_depth)]
        self.dec_blocks, self.dec_norm = nn.ModuleList(self._decoders), _norm(decoder_width)
        self.head = nn.ModuleDict({"proj": nn.Linear(decoder_width, shape.channels)})

    def encode(self, images: Tensor) -> Tensor:
        """Square RGB bytes (B, S, S, 3) to the decoder's input tokens (B, T, D)."""
        x = self.patch_embed["proj"](normalise(shrink(images, self.shape.img_size))).flatten(2).transpose(1, 2)
        x = x if self.enc_pos_embed is None else x + self.enc_pos_embed
        tokens: Tensor = self.decoder_embed(self.enc_norm(self.enc_blocks(x)))
        return tokens if self.dec_pos_embed is None else tokens + self.dec_pos_embed

    def remember(self, tokens: Tensor) -> Tensor:
        """The cross-attention keys and values of every block: (B, depth, 2, heads, T, head size)."""
        return torch.stack([block.cross_attn.remember(block.norm_y(tokens)) for block in self._decoders], 1)

    def compare(self, tokens: Tensor, memory: Tensor) -> Tensor:
        """(B, pair), from the first image's tokens (B or 1, T, D) and the second's memory."""
        for number, block in enumerate(self._decoders):
            tokens = block(tokens, memory[:, number])
        return torch.flatten(self.head["proj"](self.dec_norm(tokens)), 1)

    def forward(self, firsts: Tensor, seconds: Tensor) -> Tensor:
        """g(first, second), with nothing cached."""
        return self.compare(self.encode(firsts), self.remember(self.encode(seconds)))


class PoseHead(nn.Module):
    """Relative pose and visibility from g(a, b), for a robot that stays on one floor."""

    def __init__(self, pair: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(pair, 1024), nn.ReLU(), nn.Linear(1024, 5))

    def forward(self, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The second view's position (B, 2) and heading as a unit vector (B, 2), and the share of it that is seen."""
        position, heading, visibility = self.layers(pairs).split([2, 2, 1], -1)
        return position, functional.normalize(heading, dim=-1), visibility[:, 0].sigmoid()
