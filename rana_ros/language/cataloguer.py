"""Looking for objects in new views, in the background."""

import threading
from collections.abc import Callable

from rana_ros.core.errors import RanaError
from rana_ros.core.settings import Settings
from rana_ros.language.finder import Finder
from rana_ros.language.models import WordModels
from rana_ros.retrieval.keeper import Keeper

_POLL_S = 0.5


class Cataloguer:
    """It gives way to linking, which missions need sooner."""

    def __init__(self, keeper: Keeper, settings: Settings, report: Callable[[str], None]) -> None:
        self._keeper, self._settings, self._report = keeper, settings.objects, report
        self._models, self._closing, self._lock = WordModels(settings.models), threading.Event(), threading.Lock()
        self._finder = Finder(keeper.retriever, self._models, self._settings)
        self.backlog, self.trouble = 0, ""
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    @property
    def finder(self) -> Finder:
        """Of the keeper's retriever, which is replaced when views are forgotten."""
        with self._lock:
            if self._finder.retriever is not self._keeper.retriever:
                self._finder = Finder(self._keeper.retriever, self._models, self._settings)
            return self._finder

    @property
    def state(self) -> str:
        if not (self._settings.index and (self._models.has_detector or self._models.has_clip)):
            return "not indexed, for lack of models or by objects.index: see docs/objects.md"
        return self.trouble or f"{self.backlog} views wait to be searched"

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while self._settings.index and not self._closing.is_set():
            finder, busy, trouble = self.finder, False, ""
            library = finder.retriever.library
            try:
                busy = 0 < library.linked == len(library.gists) and finder.index_some()
                self.backlog = max((index.backlog for index in finder.indexes()), default=0) if library.linked else 0
                if busy and library.store.count_forgotten() != library.forgotten:
                    library.store.erase_derived()  # One may have been forgotten while it was being looked at.
            except (RanaError, OSError) as error:
                trouble = f"objects cannot be indexed: {error}"
            if trouble not in ("", self.trouble):
                self._report(trouble)
            self.trouble = finder.trouble = trouble
            self._closing.wait(0 if busy else _POLL_S)
