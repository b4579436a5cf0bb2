"""The ingest node's keyframes: each is shown to the retrieval node, and stored unless the store has it already."""

import shutil
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rana_interfaces import srv

from rana_ros.core.errors import RanaError
from rana_ros.core.values import Frame, View
from rana_ros.nodes.base import StoreNode
from rana_ros.nodes.convert import photo_message, place_message, to_place
from rana_ros.retrieval.sieve import Cover, Sieve
from rana_ros.store.recording import Trail
from rana_ros.store.records import QuotaError
from rana_ros.store.store import VIEW, Store

_MOST_WAITING, _PATIENCE_S = 40, 3.0
"""Past either, keyframes are stored without an answer."""
_FEW = 3
_Stored = tuple[View, bytes]


class Recorder:
    def __init__(self, node: StoreNode, store: Store, on_failure: Callable[[str], None]) -> None:
        self._store, self._settings, self._on_failure = store, node.settings, on_failure
        self._client = node.create_client(srv.Cover, "retrieval/cover")
        self._waiting: deque[_Stored] = deque()
        self._asked: tuple[Any, float] | None = None
        self._start_trail()
        self.offered = self.kept = 0
        node.create_timer(0.5, self._watch, clock=node.steady)

    def require_room(self) -> None:
        ingest = self._settings.ingest
        if shutil.disk_usage(self._store.folder).free < ingest.reserve_mb * 2**20:
            raise RanaError(f"the disk has less than ingest.reserve_mb, {ingest.reserve_mb} MB, free")
        if self._store.count() >= (quota := self._store.quota(ingest.quota)):
            raise QuotaError(quota)

    def offer(self, frame: Frame, time_s: float) -> None:
        self._waiting.append(self._trail.view(frame, time_s))
        self.offered += 1
        self._guarded(self._go_on)

    def keep(self, frame: Frame, time_s: float) -> str:
        """Gives the view's id, once it is on disk."""
        self._waiting.append(stored := self._trail.view(frame, time_s))
        self.offered += 1
        self._drain(None)
        return stored[0].id

    def end_trail(self) -> None:
        def finish() -> None:
            self._drain(Cover(blank=True) if len(self._waiting) <= _FEW else None)
            self._write(self._sieve.finish())

        self._guarded(finish)
        self._start_trail()

    def _start_trail(self) -> None:
        self._trail, self._sieve = Trail(self._settings.robot.name), Sieve[_Stored]()

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (RanaError, OSError) as error:
            self._waiting.clear()
            self._forget_request()
            self._start_trail()
            self._on_failure(str(error))

    def _go_on(self) -> None:
        asking = self._settings.ingest.skip_covered and self._client.service_is_ready()
        if not asking or len(self._waiting) > _MOST_WAITING:
            self._drain(None)
        elif self._waiting and not self._asked:
            view, jpeg = self._waiting[0]
            expected = self._sieve.expectations(view)
            request = srv.Cover.Request(view=VIEW.dump_json(view).decode(), image=photo_message(jpeg))
            request.expected = [place_message(one.place) for one in expected]
            request.slack_m = [one.slack_m for one in expected]
            self._asked = self._client.call_async(request), time.monotonic()
            self._asked[0].add_done_callback(lambda future: self._guarded(lambda: self._take(future)))

    def _take(self, future: Any) -> None:
        if self._asked and future is self._asked[0]:
            answer, self._asked = future.result(), None
            self._sift(
                None
                if answer.error
                else Cover(to_place(answer.place) if answer.place.view else None, answer.blank, answer.changed)
            )
            self._go_on()

    def _watch(self) -> None:
        if self._asked and time.monotonic() - self._asked[1] > _PATIENCE_S:
            self._guarded(lambda: self._drain(None))

    def _forget_request(self) -> None:
        if self._asked:
            self._client.remove_pending_request(self._asked[0])
        self._asked = None

    def _drain(self, cover: Cover | None) -> None:
        self._forget_request()
        while self._waiting:
            self._sift(cover)

    def _sift(self, cover: Cover | None) -> None:
        stored = self._waiting.popleft()
        self._write(self._sieve.offer(stored[0], cover, stored))

    def _write(self, views: list[_Stored]) -> None:
        if views:
            self.require_room()
            self.kept += self._store.add_views(views, self._store.quota(self._settings.ingest.quota))
