"""One sentence about a picture, by SmolVLM."""

import numpy as np
from tokenizers import Tokenizer

from rana_ros.camera.images import square
from rana_ros.core.bundle import TOKENIZER, Bundle
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.runtime import Network


class Captioner:
    def __init__(self, settings: ModelSettings) -> None:
        bundle = Bundle(settings.captioner)
        self._look, self._speak = (Network(bundle, f"{name}.onnx", settings) for name in ("look", "speak"))
        self._tokenizer, self._facts = Tokenizer.from_buffer(bundle.read(TOKENIZER)), bundle.manifest.training

    def __call__(self, image: Array) -> str:
        (states,) = self._look(image=square(image, self._facts["side_px"]))
        memory, filled, tokens = np.zeros(self._facts["memory"], np.float32), 0, list[int]()
        while filled + len(states) <= memory.shape[3] and not (tokens and tokens[-1] in self._facts["ends"]):
            places = np.arange(filled, filled := filled + len(states))
            (token,), states, memory[:, :, :, places] = self._speak(states=states, places=places, memory=memory)
            tokens.append(int(token))
        return str(self._tokenizer.decode(tokens)).strip()
