"""A store's views as rows, with their features, and the search among them."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import overload

import numpy as np
from cachetools import LRUCache

from rana_ros.camera.images import decode_photo
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.shapes import BEAMS, DESCRIPTOR, GIST
from rana_ros.core.values import View
from rana_ros.perception.features import Features, Picture
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.index import CentredIndex, Index
from rana_ros.store.derived import PAGE, Derived, Encoded
from rana_ros.store.store import Store

Progress = Callable[[int, int], None]
CACHED_VIEWS = 2000
"""Features held in memory, at 75 kB each."""
SHORTLIST = 400
_ENCODED_AT_ONCE, _ENCODED_AHEAD = 32, 100
_SUMMARY = GIST + 2 * BEAMS


def unwatched(done: int, total: int) -> None:
    pass


class _Views(Sequence[View]):
    """Each is parsed when it is first read. A query reads few, and parsing all would take most of its time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.held: list[str | View] = []

    def __len__(self) -> int:
        return len(self.held)

    @overload
    def __getitem__(self, row: int) -> View: ...

    @overload
    def __getitem__(self, row: slice) -> list[View]: ...

    def __getitem__(self, row: int | slice) -> View | list[View]:
        if isinstance(row, slice):
            return [self[one] for one in range(len(self))[row]]
        if isinstance(view := self.held[row], str):
            self.held[row] = view = self._store.parse_view(view)
        return view


class Gallery:
    """One thread may call `index_new` while others read: rows are only ever appended."""

    def __init__(self, store: Store, vision: Vision) -> None:
        self.store, self.vision, self.derived = store, vision, Derived(store.folder, vision.checksum)
        self.forgotten = store.count_forgotten()
        """As it was before any view was read."""
        self.views, self.ids, self.rows, self.scans = _Views(store), list[str](), dict[str, int](), list[Array]()
        self.descriptors, self.gists = Index(), CentredIndex(GIST)
        self.features: Callable[[int], Features] = lru_cache(CACHED_VIEWS)(self._load_features)
        self._arrival, self._withdrawn = 0, list[int]()
        self._ahead: LRUCache[str, Features] = LRUCache(_ENCODED_AHEAD)
        self._ahead_lock = threading.Lock()

    def require_views(self) -> None:
        if not len(self.gists):
            raise RanaError(
                f"the store {self.store.folder} is empty: record a drive, or add pictures with `rana ingest`"
            )

    def index_new(self, progress: Progress = unwatched, most: int | None = None) -> bool:
        """Make the views that have arrived searchable. True if there were any."""
        arrived, first = self.store.arrivals(self._arrival, most), len(self.views)
        for start in range(0, len(arrived), PAGE):
            numbers, ids, facts = zip(*arrived[start : start + PAGE], strict=True)
            if page := self.derived.page("summaries", ids):
                self._append(numbers[-1], ids, facts, page)
                continue
            known = self.derived.summaries(ids, 4 * _SUMMARY)
            size = len(ids) if len(known) == len(ids) else _ENCODED_AT_ONCE
            for some in (slice(at, at + size) for at in range(0, len(ids), size)):
                known |= self._summarise(
                    [one for key, one in zip(ids[some], facts[some], strict=True) if key not in known]
                )
                self._append(numbers[some][-1], ids[some], facts[some], b"".join(map(known.__getitem__, ids[some])))
                progress(len(self.views) - first, len(arrived))
            if len(self.views) % PAGE == 0:
                self.derived.add_page("summaries", ids, b"".join(map(known.__getitem__, ids)))
        return bool(arrived)

    def _summarise(self, facts: Sequence[str]) -> dict[str, bytes]:
        encoded = [(view.id, self._encode(view)) for view in map(self.store.parse_view, facts)]
        rows = [
            Encoded(key, np.concatenate([one.gist, one.scan.ravel()]).astype("<f4").tobytes(), one.to_bytes())
            for key, one in encoded
        ]
        self.derived.add_encoded(rows)
        return {row.view: row.summary for row in rows}

    def _append(self, arrival: int, ids: Sequence[str], facts: Sequence[str], data: bytes) -> None:
        summaries, first = np.frombuffer(data, "<f4").reshape(-1, _SUMMARY), len(self.ids)
        self.scans.extend(summaries[:, GIST:].reshape(-1, BEAMS, 2))
        self.ids.extend(ids)
        self.views.held.extend(facts)
        self.rows.update(zip(ids, range(first, len(self.ids)), strict=True))
        self.descriptors.add(summaries[:, :DESCRIPTOR])
        self.gists.add(summaries[:, :GIST])
        self._arrival = arrival

    def encode_ahead(self, view: View, image: Array) -> Features:
        """Of a view that may be about to arrive."""
        features = self.vision.encode(image, view.camera)
        with self._ahead_lock:
            self._ahead[view.id] = features
        return features

    def withdraw_forgotten(self) -> None:
        """Rows stay, but those of views that have left the store are found no more."""
        present = {key for _, key, _ in self.store.arrivals()}
        self._withdrawn = [self.rows.pop(key) for key in list(self.rows) if key not in present] + self._withdrawn

    def nearest(self, gist: Array, count: int = SHORTLIST) -> tuple[Array, Array]:
        """Similarities and rows, best first."""
        similarities, rows = self.gists.search(gist, count)
        kept = ~np.isin(rows, self._withdrawn)
        return similarities[kept], rows[kept]

    def row(self, view: str) -> int:
        if view not in self.rows:
            raise RanaError(f"the store has no view {view!r}")
        return self.rows[view]

    def image(self, view: str) -> Array:
        return decode_photo(self.store.image(view), f"view {view}").image

    def picture(self, view: str) -> Picture:
        return Picture(self.image(view), self.features(self.row(view)))

    def _encode(self, view: View) -> Features:
        with self._ahead_lock:
            features = self._ahead.pop(view.id, None)
        return features or self.vision.encode(self.image(view.id), view.camera)

    def _load_features(self, row: int) -> Features:
        view = self.views[row]
        data = self.derived.features(view.id)
        return self._encode(view) if data is None else Features.from_bytes(view.camera, data)

    def quicken(self) -> None:
        self.descriptors.quicken()
        self.gists.quicken()

    def fill_cache(self) -> None:
        """So that memory does not creep up, and the first missions are as quick as later ones."""
        for row in range(min(len(self.gists), CACHED_VIEWS)):
            _ = self.features(row).sights, self.features(row).lifted_keypoints
