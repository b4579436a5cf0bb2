"""The models of object goals, each loaded when it is first needed, so that a robot without them still drives."""

from functools import cached_property

from rana_ros.core.bundle import MANIFEST
from rana_ros.core.settings import ModelSettings
from rana_ros.language.vocabulary import Vocabulary
from rana_ros.perception.detector import Detector, detector_labels
from rana_ros.perception.namer import Namer
from rana_ros.perception.text import Clip, Sentences


class WordModels:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.has_detector = all((one / MANIFEST).exists() for one in (settings.detector, settings.namer))
        self.has_clip = (settings.clip / MANIFEST).exists()

    @cached_property
    def detector(self) -> Detector:
        return Detector(self._settings, self.namer)

    @cached_property
    def namer(self) -> Namer:
        return Namer(self._settings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(detector_labels(self._settings), self.sentences)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self._settings)

    @cached_property
    def clip(self) -> Clip:
        return Clip(self._settings)
