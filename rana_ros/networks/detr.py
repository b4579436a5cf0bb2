"""DETR on a ResNet-50, with the names of its published weights. The library's own class needs torchvision."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rana_ros.networks.pixels import normalise

_WIDTH, _HEADS, _LAYERS, _QUERIES = 256, 8, 6, 100


class _Bottleneck(nn.Module):
    def __init__(self, before: int, inner: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(before, inner, 1, bias=False), nn.BatchNorm2d(inner)
        self.conv2, self.bn2 = nn.Conv2d(inner, inner, 3, stride, 1, bias=False), nn.BatchNorm2d(inner)
        self.conv3, self.bn3 = nn.Conv2d(inner, 4 * inner, 1, bias=False), nn.BatchNorm2d(4 * inner)
        widen = nn.Conv2d(before, 4 * inner, 1, stride, bias=False), nn.BatchNorm2d(4 * inner)
        self.downsample = nn.Sequential(*(widen if before != 4 * inner else ()))

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())).relu()
        return functional.relu(self.bn3(self.conv3(inner)) + self.downsample(x))


def _resnet() -> nn.Sequential:
    net, before = nn.Sequential(), 64
    net.add_module("conv1", nn.Conv2d(3, 64, 7, 2, 3, bias=False))
    net.add_module("bn1", nn.BatchNorm2d(64))
    net.add_module("pool", nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1)))
    for number, (inner, count) in enumerate([(64, 3), (128, 4), (256, 6), (512, 3)], 1):
        first = _Bottleneck(before, inner, 1 if number == 1 else 2)
        net.add_module(
            f"layer{number}", nn.Sequential(first, *(_Bottleneck(4 * inner, inner, 1) for _ in range(count - 1)))
        )
        before = 4 * inner
    return net


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(_WIDTH, _WIDTH) for _ in range(4))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        parts = self.q_proj(queries), self.k_proj(keys), self.v_proj(values)
        mixed = functional.scaled_dot_product_attention(
            *(one.unflatten(2, (_HEADS, -1)).transpose(1, 2) for one in parts)
        )
        return torch.as_tensor(self.out_proj(mixed.transpose(1, 2).flatten(2)))


class _Layer(nn.Module):
    def __init__(self, decodes: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = _Attention(), nn.LayerNorm(_WIDTH)
        if decodes:
            self.encoder_attn, self.encoder_attn_layer_norm = _Attention(), nn.LayerNorm(_WIDTH)
        self.fc1 = nn.Linear(_WIDTH, 2048)
        self.fc2 = nn.Linear(2048, _WIDTH)
        self.final_layer_norm = nn.LayerNorm(_WIDTH)

    def forward(self, x: Tensor, places: Tensor, memory: tuple[Tensor, Tensor] | None = None) -> Tensor:
        x = self.self_attn_layer_norm(x + self.self_attn(x + places, x + places, x))
        if memory:
            x = self.encoder_attn_layer_norm(x + self.encoder_attn(x + places, *memory))
        return torch.as_tensor(self.final_layer_norm(x + self.fc2(self.fc1(x).relu())))


def _places(side: int) -> Tensor:
    """(1, side², _WIDTH): sines and cosines of the row, then of the column."""
    angles = torch.arange(1, side + 1)[:, None] / side * 2 * torch.pi / 10000 ** (torch.arange(64) / 64)
    waves = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
    return torch.cat([waves[:, None].expand(-1, side, -1), waves[None].expand(side, -1, -1)], 2).flatten(0, 1)[None]


class Detr(nn.Module):
    def __init__(self, tensors: dict[str, Tensor], side_px: int) -> None:
        super().__init__()
        self.backbone, self.input_projection = _resnet(), nn.Conv2d(2048, _WIDTH, 1)
        self.encoder, self.decoder = (
            nn.ModuleList(_Layer(decodes) for _ in range(_LAYERS)) for decodes in (False, True)
        )
        self.query_position_embeddings, self.layernorm = nn.Embedding(_QUERIES, _WIDTH), nn.LayerNorm(_WIDTH)
        self.class_labels_classifier = nn.Linear(_WIDTH, len(tensors["class_labels_classifier.bias"]))
        self.bbox_predictor = nn.ModuleList(nn.Linear(_WIDTH, width) for width in (_WIDTH, _WIDTH, 4))
        self._places = _places(side_px // 32)
        for old, new in (
            ("conv_encoder.model.", ""),
            ("model.", ""),
            ("layers.", ""),
            ("decoder.layernorm", "layernorm"),
        ):
            tensors = {name.replace(old, new): tensor for name, tensor in tensors.items()}
        self.load_state_dict({name: tensor for name, tensor in tensors.items() if "num_batches" not in name})

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """RGB bytes (1, S, S, 3) to each query's chances (100, classes), and its box as shares: x, y, width, height."""
        memory = self.input_projection(self.backbone(normalise(image))).flatten(2).transpose(1, 2)
        for layer in self.encoder:
            memory = layer(memory, self._places)
        queries = self.query_position_embeddings.weight[None]
        found = torch.zeros_like(queries)
        for layer in self.decoder:
            found = layer(found, queries, (memory + self._places, memory))
        found, (first, second, third) = self.layernorm(found[0]), self.bbox_predictor
        return self.class_labels_classifier(found).softmax(1)[:, :-1], third(
            second(first(found).relu()).relu()
        ).sigmoid()
