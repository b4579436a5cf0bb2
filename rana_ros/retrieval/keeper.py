"""Keeping retrieval up with a store that grows, forgets and is shared, while it is being used."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from rana_ros.core.errors import RanaError
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.library import Library
from rana_ros.retrieval.retriever import Retriever
from rana_ros.store.sharing import Sharing
from rana_ros.store.store import Store

POLL_S = 0.25
_LINKED_AT_ONCE, _INDEXED_AT_ONCE = 8, 2000
_QUIET_S = 3.0


class Closing(Exception):
    """Ends a long job from its progress callback."""


@dataclass(frozen=True)
class _Refined:
    retriever: Retriever
    atlas: Atlas


class Keeper:
    """One thread indexes and links new views, and adds them to the layout. Another solves the whole layout again.

    Neither takes more than a fraction of the time while views keep coming.
    """

    def __init__(self, store: Store, vision: Vision, fleet_url: str | None, report: Callable[[str], None]) -> None:
        """`report` is given each new trouble."""
        self._store, self._vision, self._report = store, vision, report
        self._closing, self._arrived = threading.Event(), threading.Event()
        self.retriever, self._trouble = Retriever(Library(store, vision)), ""
        self._first_count = 0
        self._refined: _Refined | None = None
        self._grown_s = self._extend_at_s = 0.0
        self.sharing = Sharing(store, fleet_url, vision.checksum, self._arrived.set, report) if fleet_url else None
        self._indexer = threading.Thread(target=self._keep_up)
        self._indexer.start()
        threading.Thread(target=self._refine, daemon=True).start()

    @property
    def trouble(self) -> str:
        return self._trouble if self._indexer.is_alive() else "indexing has stopped: see the retrieval node's log"

    def close(self) -> None:
        self._closing.set()
        if self.sharing:
            self.sharing.close()
        self._indexer.join()

    def _check(self, done: int, total: int) -> None:
        if self._closing.is_set():
            raise Closing

    def _keep_up(self) -> None:
        erased = False
        while not self._closing.is_set():
            self._arrived.clear()
            try:
                if not erased:  # A power cut may have come between a tombstone and this.
                    self._store.erase_derived()
                busy, erased, self._trouble = self._step(), True, ""
            except Closing:
                return
            except (RanaError, OSError) as error:
                busy, trouble = False, f"the store cannot be indexed: {error}"
                if self._store_is_as_indexed() and trouble != self._trouble:
                    self._report(trouble)
                    self._trouble = trouble
            if not busy:
                self._arrived.wait(POLL_S)

    def _store_is_as_indexed(self) -> bool:
        """A view that was forgotten while it was being read is no trouble."""
        try:
            return self._store.count_forgotten() == self.retriever.library.forgotten
        except RanaError:
            return True

    def _step(self) -> bool:
        if self._store.count_forgotten() != self.retriever.library.forgotten:
            self._start_again()
        retriever, library = self.retriever, self.retriever.library
        laid_out = len(retriever.atlas.layout.views)
        indexed = library.index_new(self._check, _INDEXED_AT_ONCE if laid_out else None)
        if indexed and self.sharing:
            self.sharing.wake()
        linked = library.link_new(self._check, _LINKED_AT_ONCE)
        if not laid_out:  # A mission may start on the first layout, so that must have all that the store held.
            self._first_count = self._first_count or len(library.views)
            if library.linked >= self._first_count > 0:
                retriever.atlas = Atlas(library)
                library.fill_cache()
        elif self._refined or (library.linked > laid_out and time.monotonic() > self._extend_at_s):
            (refined, self._refined), started_s = (self._refined, None), time.monotonic()
            earlier = refined.atlas if refined and refined.retriever is retriever else retriever.atlas
            retriever.atlas = Atlas(library, earlier).warmed(retriever.atlas)
            self._extend_at_s = started_s + 4 * (time.monotonic() - started_s)
        library.quicken()
        if linked:
            self._grown_s = time.monotonic()
        return indexed or linked

    def _start_again(self) -> None:
        """Rows are only ever added, so to lose some, all are read again from the cache."""
        self._store.erase_derived()
        self.retriever.library.withdraw_forgotten()
        library = Library(self._store, self._vision)
        library.index_new(self._check)
        library.link_new(self._check, 0)
        retriever = Retriever(library)
        retriever.atlas.warmed(self.retriever.atlas)
        self.retriever, self._first_count = retriever, 0

    def _refine(self) -> None:
        ended_s = took_s = 0.0
        while not self._closing.wait(POLL_S):
            retriever, now_s = self.retriever, time.monotonic()
            rest_s = took_s * (2 if now_s - self._grown_s > _QUIET_S else 10)
            if retriever.atlas.stale and not self._refined and now_s - ended_s > max(rest_s, _QUIET_S):
                self._refined = _Refined(retriever, Atlas(retriever.library, afresh=True).warmed(retriever.atlas))
                ended_s = time.monotonic()
                took_s = ended_s - now_s
