"""Looking for objects in new views, and then describing the scene, in the background."""

import threading
import time
from collections.abc import Callable, MutableMapping
from concurrent.futures import Future, ThreadPoolExecutor, wait

from cachetools import TTLCache

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import Settings
from rana_ros.language.finder import Finder
from rana_ros.language.interface import Found
from rana_ros.language.models import WordModels
from rana_ros.language.navrag.describer import Describer
from rana_ros.retrieval.keeper import Closing, Keeper

_POLL_S, _QUIET_S, _RETRY_S = 0.5, 5.0, 30.0
_ANSWER_S, _FEWEST_VIEWS = 0.15, 50


class Cataloguer:
    """It gives way to linking, which missions need sooner."""

    def __init__(self, keeper: Keeper, settings: Settings, report: Callable[[str], None]) -> None:
        self._keeper, self._settings, self._report = keeper, settings, report
        self._models, self._closing, self._lock = WordModels(settings.models), threading.Event(), threading.Lock()
        self._describer: Describer | None = None
        self._answerer = ThreadPoolExecutor(2)
        self._answers: MutableMapping[object, Future[Found]] = TTLCache(16, 600)
        self._describes = bool(settings.language.url or (settings.objects.index and self._models.has_detector))
        self.backlog, self.trouble = 0, ""
        self._wanted, self._describe_at_s, self._laid_out = False, 0.0, 0
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    @property
    def describer(self) -> Describer:
        """Of the keeper's retriever, which is replaced when views are forgotten."""
        with self._lock:
            if not self._describer or self._describer.finder.retriever is not self._keeper.retriever:
                self._describer = Describer.of(self._keeper.retriever, self._settings, self._models)
            return self._describer

    @property
    def state(self) -> str:
        if not (self._settings.objects.index and (self._models.has_detector or self._models.has_clip)):
            return self.trouble or "not indexed, for lack of models or by objects.index: see docs/objects.md"
        return self.trouble or f"{self.backlog} views wait to be searched"

    def close(self) -> None:
        self._closing.set()
        self._answerer.shutdown(wait=False, cancel_futures=True)
        self._thread.join()

    def by_words(self, words: str, camera: Camera | None) -> Found:
        return self._patiently(self.describer.finder.by_words, words, camera)

    def by_demand(self, demand: str, camera: Camera | None) -> Found:
        if not self._describes:
            raise RanaError("demands need the detector and objects.index, or language.url: see docs/language.md")
        return self._patiently(self._answer, demand, camera)

    def _patiently(self, ask: Callable[[str, Camera | None], Found], text: str, camera: Camera | None) -> Found:
        """A server or a large store may take long, and the node serves others meanwhile: one must then ask again."""
        if first := (key := (ask, text, camera)) not in self._answers:
            self._answers[key] = self._answerer.submit(ask, text, camera)
        if not wait([self._answers[key]], _ANSWER_S * first).done:
            return Found(indexing=True)
        return self._answers.pop(key).result()

    def _answer(self, demand: str, camera: Camera | None) -> Found:
        describer = self.describer
        describer.finder.retriever.library.require_views()
        if describer.tree and describer.behind <= describer.tree.views / 10:
            return describer.by_demand(demand, camera)
        if self.trouble:
            raise RanaError(self.trouble)
        self._wanted = True
        return Found(indexing=True)

    def _check(self, done: int, total: int) -> None:
        if self._closing.is_set():
            raise Closing

    def _run(self) -> None:
        while not self._closing.is_set():
            describer, busy, trouble = self.describer, False, ""
            try:
                if not (busy := self._index(describer.finder)):
                    self._describe(describer)
            except Closing:
                return
            except (RanaError, OSError) as error:
                trouble = f"the store cannot be described: {error}"
            if trouble not in ("", self.trouble):
                self._report(trouble)
            self.trouble = trouble
            describer.finder.trouble = trouble if self._settings.objects.index else describer.finder.trouble
            self._closing.wait(_RETRY_S if trouble and self._settings.language.url else 0 if busy else _POLL_S)

    def _index(self, finder: Finder) -> bool:
        library = finder.retriever.library
        if not self._settings.objects.index:
            return False
        busy = 0 < library.linked == len(library.gists) and finder.index_some()
        self.backlog = max((index.backlog for index in finder.indexes()), default=0) if library.linked else 0
        if busy and library.store.count_forgotten() != library.forgotten:
            library.store.erase_derived()  # One may have been forgotten while it was being looked at.
        return busy

    def _describe(self, describer: Describer) -> None:
        """Once the store has stopped growing, or when a demand waits."""
        now_s, laid_out = time.monotonic(), len(describer.finder.retriever.atlas.layout.views)
        if laid_out != self._laid_out:
            self._laid_out, self._describe_at_s = laid_out, max(self._describe_at_s, now_s + _QUIET_S)
        due = self._wanted or (self._settings.language.describe and now_s > self._describe_at_s)
        wanted, self._wanted = self._wanted, False
        if self._describes and due and laid_out >= (1 if wanted else _FEWEST_VIEWS) and describer.behind > 0:
            describer.update(describer.survey(), lambda _: self._check)
            self._describe_at_s = now_s + 3 * (time.monotonic() - now_s)
