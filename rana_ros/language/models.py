"""The models that deal in words. Each is loaded when first needed, so that a robot without them still drives."""

from functools import cached_property

from rana_ros.core.bundle import MANIFEST, Bundle, sha256
from rana_ros.core.household import household
from rana_ros.core.settings import ModelSettings
from rana_ros.language.vocabulary import Vocabulary
from rana_ros.perception.detector import Detector, detector_labels
from rana_ros.perception.namer import Namer
from rana_ros.perception.text import Clip, Sentences


class WordModels:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.has_detector = all((one / MANIFEST).exists() for one in (settings.detector, settings.namer))
        self.has_clip, self.has_captioner = ((one / MANIFEST).exists() for one in (settings.clip, settings.captioner))

    @cached_property
    def checksum(self) -> str:
        """Of all that a scene tree depends on. No network is loaded."""
        settings = self.settings
        folders = settings.head, settings.detector, settings.namer, *[settings.captioner] * self.has_captioner
        manifests = [Bundle(folder).read(MANIFEST) for folder in folders]
        return sha256(b"".join([*manifests, household().model_dump_json().encode()]))[:16]

    @cached_property
    def detector(self) -> Detector:
        return Detector(self.settings, self.namer)

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.settings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(detector_labels(self.settings), self.sentences)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self.settings)

    @cached_property
    def clip(self) -> Clip:
        return Clip(self.settings)
