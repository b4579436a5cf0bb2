"""The single views that show a thing best. This needs no layout, so it also serves a folder of loose photos."""

from rana_ros.core.geometry import Array
from rana_ros.core.settings import Settings
from rana_ros.core.values import View
from rana_ros.language.finder import Finder
from rana_ros.language.instances import Instance, instance_views
from rana_ros.language.models import WordModels
from rana_ros.language.objects import LEAST_SCORE
from rana_ros.language.ranking import best_views
from rana_ros.retrieval.gallery import Progress
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever

Scored = list[tuple[View, float]]


class Lookup:
    def __init__(self, library: Library, settings: Settings) -> None:
        self._library, self._settings, self._models = library, settings.objects, WordModels(settings.models)
        self._finder = Finder(Retriever(library), self._models, settings.objects)

    def by_photo(self, image: Array, count: int) -> Scored:
        seen = instance_views(
            self._library, Instance(image, self._models.detector.subject(image), self._library.vision)
        )
        return self._best({row: glimpse.score for row, glimpse in seen}, count)

    def by_words(self, words: str, count: int, progress: Progress) -> tuple[Scored, str]:
        """Also gives a remark, if nothing is found."""
        self._finder.prepare(words, progress)
        if label := self._finder.label(words):
            detections = self._finder.detections.present().items()
            scores = {
                row: max((one.score for one in found.detections if one.label == label), default=0)
                for row, found in detections
            }
            found = self._best({row: score for row, score in scores.items() if score > LEAST_SCORE}, count)
            return found, "" if found else f"no {label} has been seen"
        if not self._models.has_clip:
            return [], self._finder.by_words(words, None).reason
        made = self._finder.embeddings.present()
        return self._best(best_views(made, words, self._settings, self._models.clip, count=count), count), ""

    def _best(self, scores: dict[int, float], count: int) -> Scored:
        return [(self._library.views[row], scores[row]) for row in sorted(scores, key=lambda row: -scores[row])[:count]]
