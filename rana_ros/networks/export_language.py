"""Bundles of the models that give words to views: the namer, the captioner and the sentence embedding."""

from pathlib import Path

import onnx
import torch
from tokenizers import Tokenizer
from torch import nn

from rana_ros.core.bundle import TOKENIZER
from rana_ros.core.household import household
from rana_ros.networks.export import hub_file, pretrained, to_onnx, transformer_in_int8, write_bundle
from rana_ros.networks.siglip import Regions
from rana_ros.networks.smolvlm import Look, Speak

_CAPTION_PROMPT = (
    "<|im_start|>User:<fake_token_around_image><global-img>",
    "<fake_token_around_image>Briefly describe the room and its furniture.<end_of_utterance>\nAssistant:",
)
_CAPTION_TOKENS = 120
"""With the prompt's."""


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
    tokenizer = Tokenizer.from_file(str(hub_file(source, TOKENIZER)))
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
    tokenizer = Tokenizer.from_file(str(hub_file(source, TOKENIZER)))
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
        {TOKENIZER: hub_file(source, TOKENIZER).read_bytes()},
        name="SmolVLM",
        licence="Apache-2.0",
        preprocessing=f"RGB bytes, resized to {side_px} by {side_px} without cropping",
        training={"source": source, "side_px": side_px, "memory": memory, "ends": ends},
    )


def export_sentences(source: str, folder: Path) -> None:
    write_bundle(
        folder,
        {"text.onnx": onnx.load(hub_file(source, "onnx/model.onnx"), format="protobuf")},
        {TOKENIZER: hub_file(source, TOKENIZER).read_bytes()},
        name="sentence embedding",
        licence="That of its source; Apache-2.0 for all-MiniLM-L6-v2",
        preprocessing="The mean of the tokens' states, at unit length",
        training={"source": source},
    )
