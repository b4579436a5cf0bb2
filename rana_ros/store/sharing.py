"""Synchronising in the background, whatever becomes of the network."""

import random
import threading
from collections.abc import Callable
from contextlib import closing

from rana_ros.core.errors import RanaError
from rana_ros.store.store import Store
from rana_ros.store.sync import Sync

POLL_S = 0.5
_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 8.0


class Sharing:
    """`state` says how it goes, and `well` whether that is as it should be."""

    def __init__(
        self, store: Store, url: str, model: str | None, on_news: Callable[[], None], report: Callable[[str], None]
    ) -> None:
        self._store, self._url, self._model, self._on_news, self._report = store, url, model, on_news, report
        self._closing, self._woken = threading.Event(), threading.Event()
        self.state, self.well = "connecting", True
        # It may be waiting for the network at exit, and can be dropped at any moment.
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self) -> None:
        """There is something to send."""
        self._woken.set()

    def close(self) -> None:
        self._closing.set()
        self._woken.set()

    def _run(self) -> None:
        try:
            self._retry()
        finally:
            self.state, self.well = "synchronisation has stopped: see the retrieval node's log", False

    def _retry(self) -> None:
        self._retry_s = _FIRST_RETRY_S
        while not self._closing.is_set():
            try:
                with closing(Sync(self._store, self._url, self._model)) as sync:
                    self._keep_alike(sync)
            except (RanaError, OSError) as error:
                self._set(f"not synchronising, though missions go on: {error}", well=False)
                # At random, so that a fleet does not come back all at once.
                self._closing.wait(self._retry_s * random.uniform(0.5, 1))
                self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)

    def _keep_alike(self, sync: Sync) -> None:
        while not self._closing.is_set():
            self._woken.clear()
            received = sync.received.total()
            busy, self._retry_s = sync.step(), _FIRST_RETRY_S
            if sync.received.total() != received:
                self._on_news()
            if sync.damaged:
                self._set(f"{len(sync.damaged)} damaged views were not copied, such as {min(sync.damaged)}", well=False)
            else:
                self._set(f"{'copying' if busy else 'up to date'} with the site {sync.site.name}", well=True)
            if not busy:
                self._woken.wait(POLL_S)

    def _set(self, state: str, well: bool) -> None:
        if not well and state != self.state:
            self._report(state)
        self.state, self.well = state, well
