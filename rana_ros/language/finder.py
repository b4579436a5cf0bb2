"""`Finding`, served in the caller's process."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ObjectSettings
from rana_ros.language.indexes import ViewIndex, clip_index, detection_index
from rana_ros.language.instances import instance_things
from rana_ros.language.interface import Found, Thing
from rana_ros.language.models import WordModels
from rana_ros.language.objects import detected_things
from rana_ros.language.ranking import BACKGROUND, best_views
from rana_ros.language.things import Glimpse
from rana_ros.language.vocabulary import clean_words
from rana_ros.perception.detector import Contents
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.retriever import Retriever

_AT_ONCE = 4
_LEAST_VIEWS = 2


class Finder:
    """The detector answers for the words that it knows, and OpenCLIP for all others."""

    def __init__(self, retriever: Retriever, models: WordModels, settings: ObjectSettings) -> None:
        self.retriever, self.models, self._settings = retriever, models, settings
        self.trouble = "" if settings.index else "objects.index is off"
        """Why indexing does not go on."""
        self._things: WeakKeyDictionary[Atlas, dict[object, list[Thing]]] = WeakKeyDictionary()
        self._glimpses: dict[str, dict[int, list[Glimpse]]] = {}

    @cached_property
    def detections(self) -> ViewIndex[Contents]:
        return detection_index(self.retriever.library, self.models.detector)

    @cached_property
    def embeddings(self) -> ViewIndex[Array]:
        return clip_index(self.retriever.library, self.models.clip)

    def indexes(self) -> list[ViewIndex[Any]]:
        """Of the models that have been exported."""
        found: list[ViewIndex[Any]] = [self.detections] if self.models.has_detector else []
        return found + ([self.embeddings] if self.models.has_clip else [])

    def index_some(self) -> bool:
        """False once all is done."""
        return any(index.add(_AT_ONCE) for index in self.indexes())

    def prepare(self, words: str, progress: Callable[[int, int], None]) -> None:
        """Bring up to date the index that these words need."""
        if self.label(clean_words(words)):
            self.detections.complete(progress)
        elif self.models.has_clip:
            self.embeddings.complete(progress)

    def label(self, words: str) -> str | None:
        return self.models.vocabulary.label(words) if self.models.has_detector or not self.models.has_clip else None

    def by_words(self, words: str, camera: Camera | None) -> Found:
        words, atlas, library = clean_words(words), self.retriever.atlas, self.retriever.library
        library.require_views()
        if label := self.label(words):
            if self._waits(self.detections, True):
                return Found(label, indexing=True)
            things = self.things(atlas, label)
            reason = "" if things else f"no {label} has been seen"
            return Found(
                label,
                things,
                scale=self.scale(camera),
                reason=reason,
                indexing=self._waits(self.detections, bool(things)),
            )
        if not self.models.has_clip:
            return Found(reason=f"{words!r} is outside the detector's vocabulary, and OpenCLIP has not been exported")
        best = best_views(self.embeddings.present(), words, self._settings, self.models.clip, BACKGROUND)
        if sum(share >= self._settings.least_share for share in best.values()) < _LEAST_VIEWS:
            return Found(reason=f"OpenCLIP sees no {words} in the store", indexing=self._waits(self.embeddings, False))
        best = {row: share for row, share in best.items() if share >= self._settings.least_share}
        views = [library.ids[row] for row in best]
        return Found(views=views, scores=[*best.values()], indexing=self._waits(self.embeddings, True))

    def things(self, atlas: Atlas, label: str) -> list[Thing]:
        """They are worked out again only once the layout or the detections have changed."""
        library, known = self.retriever.library, self._things.setdefault(atlas, {})
        if (key := (label, len(self.detections.made), len(library.rows))) not in known:
            contents, glimpses = self.detections.present(), self._glimpses.setdefault(label, {})
            known[key] = detected_things(library, atlas, contents, label, self.models.namer, glimpses)
        return known[key]

    def _waits(self, index: ViewIndex[Any], found: bool) -> bool:
        """A thing may be in the views that are left, or a nearer one."""
        waits = index.backlog > (len(self.retriever.library.views) / 10 if found else 0)
        if waits and self.trouble:
            raise RanaError(f"the store's objects are not all indexed: {self.trouble}")
        return waits

    def by_photo(self, image: Array, camera: Camera | None) -> Found:
        library = self.retriever.library
        library.require_views()
        box = self.models.detector.subject(image)
        things = instance_things(library, self.retriever.atlas, image, box, self.models.namer)
        reason = "" if things else "no stored view shows that thing"
        return Found(things=things, scale=self.scale(camera), reason=reason, box=box.tolist())

    def scale(self, camera: Camera | None) -> float:
        return self.retriever.atlas.layout.scale(camera) if camera else 1.0
