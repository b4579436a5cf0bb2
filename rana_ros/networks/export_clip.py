"""The bundle of OpenCLIP: its two sides, and its tokenizer."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn

from rana_ros.core.bundle import TOKENIZER
from rana_ros.core.errors import RanaError
from rana_ros.networks.export import to_onnx, write_bundle


class _ClipImage(nn.Module):
    def __init__(self, clip: Any, mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.clip, self._mean, self._std = clip, torch.tensor(mean), torch.tensor(std)

    def forward(self, image: Tensor) -> Any:
        pixels = (image.float() / 255 - self._mean) / self._std
        return self.clip.encode_image(pixels.permute(0, 3, 1, 2), normalize=True)


class _ClipText(nn.Module):
    def __init__(self, clip: Any) -> None:
        super().__init__()
        self.clip = clip

    def forward(self, tokens: Tensor) -> Any:
        return self.clip.encode_text(tokens, normalize=True)


def export_clip(source: str, folder: Path) -> None:
    """`source` is an architecture and, after a colon, `open_clip`'s name for its weights or their file."""
    import open_clip

    name, _, weights = source.partition(":")
    if not weights:
        raise RanaError(f"name OpenCLIP as ARCHITECTURE:WEIGHTS, such as ViT-B-32:laion2b_s34b_b79k, not {source!r}")
    try:
        clip = open_clip.create_model(name, pretrained=weights, require_pretrained=True)
        theirs = open_clip.get_tokenizer(name)
    except (OSError, RuntimeError, ValueError) as error:
        raise RanaError(f"cannot load OpenCLIP {source}: {str(error).splitlines()[0]}") from None
    recipe = open_clip.get_model_preprocess_cfg(clip)
    if not isinstance(theirs, open_clip.SimpleTokenizer) or recipe["resize_mode"] != "shortest":
        raise RanaError(f"{name} does not prepare its text and images as CLIP does")
    side_px, tokens = int(np.max(recipe["size"])), theirs(["a chair"])
    image = torch.zeros(1, side_px, side_px, 3, dtype=torch.uint8)
    with torch.no_grad():
        width, scale = clip.encode_text(tokens).shape[1], float(clip.logit_scale.exp())
    write_bundle(
        folder,
        {
            "image.onnx": to_onnx(_ClipImage(clip, recipe["mean"], recipe["std"]), {"image": image}, ["features"]),
            "text.onnx": to_onnx(_ClipText(clip), {"tokens": tokens}, ["features"]),
        },
        {TOKENIZER: _clip_tokenizer(theirs).to_str().encode()},
        name="OpenCLIP",
        licence="That of its weights; MIT for LAION's",
        preprocessing=f"RGB bytes: the middle square, resized bicubically to {side_px} pixels",
        training={"source": f"{name}:{Path(weights).name}", "side_px": side_px, "width": width, "scale": scale},
    )


def _clip_tokenizer(theirs: Any) -> Tokenizer:
    """The same byte pairs, for a library that needs no PyTorch."""
    merges, (start, end) = sorted(theirs.bpe_ranks, key=theirs.bpe_ranks.get), theirs.all_special_ids[:2]
    ours = Tokenizer(models.BPE(dict(theirs.encoder), merges, end_of_word_suffix="</w>"))
    words = Regex(r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+")
    ours.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Replace("’", "'"), normalizers.Lowercase()])
    ours.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(words, "removed", invert=True), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    ours.post_processor = processors.TemplateProcessing("start $A end", special_tokens=[("start", start), ("end", end)])
    ours.enable_truncation(theirs.context_length)
    ours.enable_padding(length=theirs.context_length)
    return ours
