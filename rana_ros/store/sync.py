"""Keeping a robot's store and its site alike. One piece of logic copies in both directions."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from pydantic import ValidationError

from rana_ros.core.errors import RanaError
from rana_ros.store.derived import Derived
from rana_ros.store.records import Changes, Records, Row
from rana_ros.store.site import Site
from rana_ros.store.store import VIEW, Store

_ENTRIES, _FEATURES = 500, 32
_FIRST_BATCH, _MOST_BATCH, _BATCH_S = 8, 256, 0.5
"""Views in a transaction. It grows while it is quick, so that a poor link loses little when it drops."""


class _Copier:
    def __init__(self, source: Records, target: Records, before: Callable[[Sequence[str]], None]) -> None:
        """`before` is told of views that are about to appear."""
        self._source, self._target, self._before = source, target, before
        self._mark: str | None = None
        self._batch = _FIRST_BATCH
        self.counts = Counter[str]()
        self.damaged: set[str] = set()

    def step(self) -> bool:
        """Copy the next few changes. False when there were none."""
        source, target, started_s = self._source, self._target, time.monotonic()
        if not (self._mark and target.marks([self._mark])):
            self._mark = source.latest(target.marks())
        entries = source.entries(self._mark, _ENTRIES)
        if not entries:
            self._mark = None if entries is None else self._mark
            return entries is None
        wanted = target.unknown([entry.key for entry in entries if entry.kind == "view"])
        if len(wanted) > self._batch:
            entries = entries[: [entry[1:] for entry in entries].index(("view", wanted[self._batch]))]
            wanted = wanted[: self._batch]
        rows = source.rows(wanted)
        self.damaged |= {row.id for row in rows if not _is_whole(row)}
        changes = Changes(
            [row for row in rows if row.id not in self.damaged],
            [entry.key for entry in entries if entry.kind == "tombstone"],
            source.namings([entry.key for entry in entries if entry.kind == "place"]),
        )
        self._before([row.id for row in changes.views])
        news, self._mark = target.apply(changes, (self._mark, entries[-1].token)), entries[-1].token
        self.counts.update(views=len(news.views), forgotten=len(news.tombstones), places=len(news.places))
        if len(wanted) == self._batch:
            quick = time.monotonic() - started_s < _BATCH_S
            self._batch = min(2 * self._batch, _MOST_BATCH) if quick else max(self._batch // 2, 1)
        return True


def _is_whole(row: Row) -> bool:
    try:
        return row.sound and VIEW.validate_json(row.facts).id == row.id
    except ValidationError:
        return False


class Sync:
    """One connection. It may be dropped at any moment, and another carries on. Features are shared for `model`."""

    def __init__(self, store: Store, url: str, model: str | None) -> None:
        self._store, self.site = store, Site(url)
        self.close, self._derived = self.site.close, Derived(store.folder, model) if model else None
        if (joined := store.note("site")) not in (None, self.site.name):
            self.close()
            raise RanaError(f"{store.folder} belongs to the site {joined}: give {self.site.name} a store of its own")
        store.set_note("site", self.site.name)
        self._down = _Copier(self.site, store, self._fetch_features)
        self._up = _Copier(store, self.site, lambda _: None)
        self.received, self.sent = self._down.counts, self._up.counts
        self._offered, self._erased = 0, -1

    @property
    def damaged(self) -> set[str]:
        """Views that failed their checksum, here or on the server, and were not copied."""
        return self._down.damaged | self._up.damaged

    def step(self) -> bool:
        """False once the two are alike."""
        self._store.set_note("quota", str(self.site.quota()))
        busy = self._down.step()
        if self._erased != self.received["forgotten"]:
            self._store.erase_derived()
            self._erased = self.received["forgotten"]
        # Features go first, so that no robot finds a view without them and computes them again.
        return self._send_features() or self._up.step() or busy

    def _fetch_features(self, views: Sequence[str]) -> None:
        if self._derived and views:
            self._derived.add_encoded(self.site.encoded(self._derived.model, views))

    def _send_features(self) -> bool:
        """True while a backlog is left."""
        if not (self._derived and (offered := self._derived.encoded_after(self._offered, _ENTRIES))):
            return False
        wanted = self.site.unencoded(self._derived.model, [*offered.values()])
        if wanted:
            self.site.add_encoded(self._derived.model, self._derived.encoded(wanted[:_FEATURES]))
        left = set(wanted[_FEATURES:])
        self._offered = min((number - 1 for number, view in offered.items() if view in left), default=max(offered))
        return bool(left) or len(offered) == _ENTRIES
