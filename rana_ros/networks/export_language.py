"""Bundles of the models that give words to views: the detector and its namer, the sentence embedding and OpenCLIP."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from safetensors.torch import load_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn

from rana_ros.core.bundle import TOKENIZER
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.household import household
from rana_ros.core.shapes import DETECTOR_PX
from rana_ros.networks.detr import Detr
from rana_ros.networks.export import pretrained, quantised, to_onnx, transformer_in_int8, write_bundle
from rana_ros.networks.siglip import Regions
from rana_ros.networks.smolvlm import Look, Speak

_CALIBRATION_IMAGES = 8
_CAPTION_PROMPT = (
    "<|im_start|>User:<fake_token_around_image><global-img>",
    "<fake_token_around_image>Briefly describe the room and its furniture.<end_of_utterance>\nAssistant:",
)
_CAPTION_TOKENS = 120
"""With the prompt's."""


def _file(source: str, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source) / name
    try:
        return Path(hf_hub_download(source, name))
    except (OSError, ValueError) as error:
        raise RanaError(f"cannot get {name} of {source}: {str(error).splitlines()[0]}") from None


def _dead_leaves(rng: np.random.Generator) -> Array:
    """Shapes that hide each other, at all sizes. Their statistics are near a photo's, so no data set is needed."""
    image = np.zeros((DETECTOR_PX, DETECTOR_PX, 3), np.uint8)
    for radius in np.sort(4 / np.sqrt(rng.uniform(2e-4, 1, 1500)))[::-1]:
        colour, at = (
            np.clip(rng.uniform(0, 255) + rng.normal(0, 30, 3), 0, 255).tolist(),
            rng.integers(0, DETECTOR_PX, 2),
        )
        if rng.random() < 0.5:
            cv2.circle(image, at.tolist(), int(radius), colour, -1)
        else:
            cv2.rectangle(image, at.tolist(), (at + rng.uniform(-2, 2, 2) * radius).astype(int).tolist(), colour, -1)
    return np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2)))


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self._inputs = ({"image": _dead_leaves(rng)[None]} for _ in range(_CALIBRATION_IMAGES))

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def export_detector(source: str, folder: Path) -> None:
    """In float32, and with the ResNet in int8."""
    names = json.loads(_file(source, "config.json").read_bytes())["id2label"]
    try:
        detr = Detr(load_file(_file(source, "model.safetensors")), DETECTOR_PX)
    except (RuntimeError, KeyError):
        raise RanaError(f"{source} is not DETR on a ResNet-50, as facebook/detr-resnet-50 is") from None
    image = torch.zeros(1, DETECTOR_PX, DETECTOR_PX, 3, dtype=torch.uint8)
    exact = to_onnx(detr, {"image": image}, ["chances", "boxes"])
    convolutions = [number for number, node in enumerate(exact.graph.node) if node.op_type == "Conv"]
    small = quantised(
        quantization.quantize_static,
        exact,
        calibration_data_reader=_Calibration(),
        nodes_to_quantize=[node.name for node in exact.graph.node[convolutions[0] : convolutions[-1]]],
        activation_type=quantization.QuantType.QUInt8,
        quant_format=quantization.QuantFormat.QOperator,
    )
    labels = [names.get(str(number), "N/A") for number in range(detr.class_labels_classifier.out_features - 1)]
    write_bundle(
        folder,
        {"float32.onnx": exact, "int8.onnx": small},
        name="DETR",
        licence="Apache-2.0",
        preprocessing=f"RGB bytes, resized to {DETECTOR_PX} by {DETECTOR_PX} without cropping",
        training={"source": source, "labels": labels},
    )


def export_namer(source: str, folder: Path) -> None:
    """SigLIP's image side, and its text side's embeddings of the household's words, so that a robot needs only one."""
    from transformers import SiglipModel

    siglip, known = pretrained(SiglipModel, source), household()
    prompts = {
        "things": [(label, look) for label, kind in known.things.items() for look in kind.looks or [label]]
        + [("", look) for look in known.background],
        "rooms": [(label, look) for label, kind in known.rooms.items() for look in kind.looks or [label]],
        "colours": [(colour, f"{colour} object") for colour in known.colours],
    }
    tokenizer = Tokenizer.from_file(str(_file(source, TOKENIZER)))
    tokenizer.enable_padding(length=siglip.config.text_config.max_position_embeddings, pad_id=1)
    encoded = tokenizer.encode_batch([f"a photo of a {look}." for some in prompts.values() for _, look in some])
    with torch.no_grad():
        words = siglip.text_model(torch.tensor([one.ids for one in encoded])).pooler_output
        words = nn.functional.normalize(words, dim=1) * siglip.logit_scale.exp()
    side_px = siglip.config.vision_config.image_size
    inputs = {"image": torch.zeros(1, side_px, side_px, 3, dtype=torch.uint8), "boxes": torch.rand(3, 4)}
    exact = to_onnx(Regions(siglip.vision_model, words), inputs, ["logits"], batched=["boxes"])
    write_bundle(
        folder,
        {"float32.onnx": exact, "int8.onnx": transformer_in_int8(exact)},
        name="SigLIP",
        licence="Apache-2.0",
        preprocessing=f"RGB bytes, resized to {side_px} by {side_px} without cropping",
        training={"source": source, "side_px": side_px} | {k: [label for label, _ in v] for k, v in prompts.items()},
    )


def export_captioner(source: str, folder: Path) -> None:
    """In int8 only: it runs seldom, and in float32 it would take a gigabyte."""
    from transformers import Idefics3ForConditionalGeneration

    whole = pretrained(Idefics3ForConditionalGeneration, source)
    text, side_px = whole.config.text_config, whole.config.vision_config.image_size
    tokenizer = Tokenizer.from_file(str(_file(source, TOKENIZER)))
    before, after = (tokenizer.encode(part, add_special_tokens=False).ids for part in _CAPTION_PROMPT)
    memory = [text.num_hidden_layers, 2, text.num_key_value_heads, _CAPTION_TOKENS, text.head_dim]
    image = {"image": torch.zeros(1, side_px, side_px, 3, dtype=torch.uint8)}
    said = {"states": torch.zeros(5, text.hidden_size), "places": torch.arange(5), "memory": torch.zeros(memory)}
    look = transformer_in_int8(to_onnx(Look(whole.model, before, after), image, ["prompt"]))
    speak = to_onnx(
        Speak(whole.model.text_model, whole.lm_head), said, ["token", "next", "added"], ["states", "places"]
    )
    ends = [tokenizer.token_to_id(end) for end in (".", "<end_of_utterance>")]
    write_bundle(
        folder,
        {"look.onnx": look, "speak.onnx": transformer_in_int8(speak)},
        {TOKENIZER: _file(source, TOKENIZER).read_bytes()},
        name="SmolVLM",
        licence="Apache-2.0",
        preprocessing=f"RGB bytes, resized to {side_px} by {side_px} without cropping",
        training={"source": source, "side_px": side_px, "memory": memory, "ends": ends},
    )


def export_sentences(source: str, folder: Path) -> None:
    write_bundle(
        folder,
        {"text.onnx": onnx.load(_file(source, "onnx/model.onnx"), format="protobuf")},
        {TOKENIZER: _file(source, TOKENIZER).read_bytes()},
        name="sentence embedding",
        licence="That of its source; Apache-2.0 for all-MiniLM-L6-v2",
        preprocessing="The mean of the tokens' states, at unit length",
        training={"source": source},
    )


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
        clip, theirs = (
            open_clip.create_model(name, pretrained=weights, require_pretrained=True),
            open_clip.get_tokenizer(name),
        )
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
