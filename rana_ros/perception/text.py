"""Embeddings of words: sentences among themselves, and OpenCLIP's, which pictures share."""

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from rana_ros.core.bundle import TOKENIZER, Bundle
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.runtime import Network

_BERT = 30522, 3829


class Sentences:
    def __init__(self, settings: ModelSettings) -> None:
        bundle = Bundle(settings.sentences)
        self._network = Network(bundle, "text.onnx", settings)
        self._tokenizer = Tokenizer.from_buffer(bundle.read(TOKENIZER))
        self._tokenizer.enable_padding()

    def __call__(self, texts: list[str]) -> Array:
        """(N, width), at unit length."""
        encoded = self._tokenizer.encode_batch(texts)
        ids, mask = np.array([one.ids for one in encoded]), np.array([one.attention_mask for one in encoded])
        total = (self._network(input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)[0] * mask[..., None]).sum(1)
        return np.asarray(total / np.linalg.norm(total, axis=1, keepdims=True))

    def bert_tokens(self, text: str) -> list[int]:
        """MiniLM has the vocabulary of `bert-base-uncased`."""
        if (self._tokenizer.get_vocab_size(), self._tokenizer.token_to_id("kitchen")) != _BERT:
            raise RanaError("instructions are written in BERT's tokens, so models.sentences must be one that has them")
        return list(self._tokenizer.encode(text).ids)


class Clip:
    """Both embeddings have unit length. `scale` turns their product into a logit."""

    def __init__(self, settings: ModelSettings) -> None:
        bundle = Bundle(settings.clip, remedy="make it with `rana export --only clip`")
        self._image, self._text = (Network(bundle, f"{name}.onnx", settings) for name in ("image", "text"))
        self._tokenizer, facts = Tokenizer.from_buffer(bundle.read(TOKENIZER)), bundle.manifest.training
        self.checksum, self.width, self.scale = self._image.checksum[:16], int(facts["width"]), float(facts["scale"])
        self._side_px = int(facts["side_px"])

    def image(self, image: Array) -> Array:
        """Scaled and then cropped, each rounded as `open_clip` does it."""
        side_px = self._side_px
        size = [length * side_px // min(image.shape[:2]) for length in image.shape[1::-1]]
        scaled = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
        left, top = (round((length - side_px) / 2) for length in size)
        return np.asarray(self._image(image=scaled[None, top : top + side_px, left : left + side_px])[0][0])

    def text(self, text: str) -> Array:
        return np.asarray(self._text(tokens=np.array([self._tokenizer.encode(text).ids]))[0][0])
