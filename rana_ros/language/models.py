"""The models of object goals, each loaded when it is first needed, so that a robot without them still drives."""

from functools import cached_property

from rana_ros.core.bundle import MANIFEST
from rana_ros.core.settings import ModelSettings
from rana_ros.language.vocabulary import Vocabulary
from rana_ros.perception.detector import Detector
from rana_ros.perception.text import Clip, Sentences


class WordModels:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.has_detector, self.has_clip = ((one / MANIFEST).exists() for one in (settings.detector, settings.clip))

    @cached_property
    def detector(self) -> Detector:
        return Detector(self._settings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.detector.labels, Sentences(self._settings))

    @cached_property
    def clip(self) -> Clip:
        return Clip(self._settings)
